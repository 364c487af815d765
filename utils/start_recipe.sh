# shellcheck shell=bash disable=SC2034,SC2154
# What every run.sh does before its stages. It has set $recipe, $systems and its own options.
# This gives it $work_dir, $data, $conf, the functions `stage` and `uses`, and the options of the
# steps in "${for_jobs[@]}" and "${for_systems[@]}".

stage=0 stop_stage=5 seed=0 nj='' work_dir='' cmd='' gpu_cmd='' channels='' sweep='' seeds=''
help_message="$help_message

Options of every recipe:
  --systems \"A B\"    names in conf/systems, or conf files of your own; the default is
                     $systems
  --channels LIST    the channels to use, counted from 1, such as 1,2 or 3-6 (default: all)
  --stage N          start at: 0 download, 1 data, 2 features, 3 train, 4 decode, 5 report
  --stop-stage N     stop after this stage
  --work-dir DIR     where data/ and exp/ go (default: the recipe's folder, or demo/ in it)
  --nj N             jobs at once (default: all cores); the results do not depend on it
  --cmd LAUNCHER     run.py, slurm.py or one of Kaldi's (default: as in cmd.sh)
  --gpu-cmd LAUNCHER for the jobs that can use a GPU (default: --cmd, or as in cmd.sh)
  --seed N           for the folds and the models (default: 0)
  --seeds \"0 1 2\"    a run for each of these seeds; the results give their mean and spread
  --sweep \"CONF.OPTION=A B C\"  a run for each value, such as \"fusion.sharpness=0.25 0.5 1\""

arguments=("$@")
# shellcheck source=utils/parse_options.sh
. "$recipe/utils/parse_options.sh"
[ $# -eq 0 ] || parse_options_fail "unexpected argument '$1'; see --help"
[[ $stage =~ ^[0-5]$ && $stop_stage =~ ^[0-9]+$ && $stage -le $((10#$stop_stage)) ]] ||
  parse_options_fail "stages are 0 to 5, and --stop-stage cannot come before --stage"
if ${demo:-false}; then
  [ -z "$corpus" ] || parse_options_fail "give either --corpus or --demo"
  work_dir=${work_dir:-$recipe/demo}
fi
work_dir=${work_dir:-$recipe}
[[ $work_dir == /* ]] || work_dir=$PWD/$work_dir

if [ -z "$cmd" ]; then
  given_gpu_cmd=$gpu_cmd
  # shellcheck source=/dev/null
  . "$recipe/cmd.sh"
  gpu_cmd=${given_gpu_cmd:-$gpu_cmd}
fi
data=$work_dir/data conf=$recipe/conf
for_jobs=("--cmd=$cmd" ${nj:+"--nj=$nj"})
for_systems=("--systems=$systems" "--seed=$seed" "--gpu-cmd=$gpu_cmd" "${for_jobs[@]}")
for_systems+=("--sweep=$sweep" "--seeds=$seeds")

# The recipe starts again under a process that holds the work directory and stops jobs on Ctrl-C.
if [ "${SONOSCENE_HOLDER:-}" != "$PPID" ]; then
  # shellcheck source=path.sh
  . "$recipe/path.sh"
  export SONOSCENE_HOLDER=$$
  exec hold_work_dir.py "${for_systems[@]}" --demo="${demo:-false}" "$work_dir" \
    "$BASH" "$0" ${arguments[@]+"${arguments[@]}"}
fi

stage() {
  [[ $1 -ge $stage && $1 -le $((10#$stop_stage)) ]] || return 1
  echo "== Stage $1: $2$(${demo:-false} && echo " (simulated audio)") [${SECONDS} s]" >&2
}

# Whether one of the systems uses conf/$1.conf.
uses() {
  [[ " $SONOSCENE_CONFS " == *" $1 "* ]]
}

# Checks data/all, together with any test set that its corpus.json asks for.
validate_lists() {
  local lists=("$data/all")
  if grep -q '^  "evaluation": true' "$data/all/corpus.json"; then lists+=("$data/eval"); fi
  validate_data_dir.py --remember ${nj:+"--nj=$nj"} "${lists[@]}"
}
