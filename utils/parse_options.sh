# shellcheck shell=bash
# Source this after setting defaults: --some-name VALUE or --some-name=VALUE then sets $some_name.
# A variable that is true or false may also be switched on by its option alone. --config FILE reads
# shell assignments first. --help prints $help_message. The other arguments remain in "$@".

parse_options_fail() {
  echo "${SONOSCENE_NAME:-${0##*/}}: error: $1" >&2
  exit 2
}

for ((option_index = 1; option_index <= $#; option_index++)); do
  case ${!option_index} in
    --config) option_value=${*:option_index+1:1} ;;
    --config=*) option_value=${!option_index#*=} ;;
    *) continue ;;
  esac
  [ -f "$option_value" ] || parse_options_fail "--config: no such file: $option_value"
  ! grep -q '^--' "$option_value" ||
    parse_options_fail "--config: $option_value is for a step; this script takes name=value lines"
  # shellcheck source=/dev/null
  . "$option_value"
done

while [ $# -gt 0 ]; do
  case $1 in
    -h | --help)
      printf '%s\n' "${help_message:-There is no help for this script.}"
      exit 0
      ;;
    --) shift && break ;;
    --*) ;;
    *) break ;;
  esac
  option=${1%%=*}
  option_name=${option#--}
  option_name=${option_name//-/_}
  [[ $option_name =~ ^[a-z][a-zA-Z0-9_]*$ && ($option_name == config || -n ${!option_name+set}) ]] ||
    parse_options_fail "unknown option $option; see --help"
  case ${!option_name:-} in
    true | false) option_is_switch=true ;;
    *) option_is_switch=false ;;
  esac
  if [[ $1 == *=* ]]; then
    option_value=${1#*=}
  elif $option_is_switch && [[ ${2:-} != true && ${2:-} != false ]]; then
    option_value=true
  else
    [ $# -ge 2 ] || parse_options_fail "$option needs a value"
    option_value=$2
    shift
  fi
  shift
  if $option_is_switch && [[ $option_value != true && $option_value != false ]]; then
    parse_options_fail "$option must be true or false, not $option_value"
  fi
  printf -v "$option_name" %s "$option_value"
done
