#!/usr/bin/env bash
# Installs those of kaldi, slurm and chromium that are named and missing. Kaldi comes from
# conda-forge into .tools/kaldi, unless KALDI_BIN names its programs; the rest are Debian's.
set -euo pipefail
cd "$(dirname "$0")/.."

apt_install() {
  local sudo=sudo
  [ "$(id -u)" -ne 0 ] || sudo="env"
  $sudo apt-get update -q
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$@"
}

for tool in "$@"; do
  case $tool in
    kaldi)
      [ ! -x "${KALDI_BIN:-.tools/kaldi/bin}/copy-feats" ] || continue
      conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "$0: Kaldi needs micromamba, mamba or conda, or KALDI_BIN set to its programs" >&2
        exit 1
      }
      "$conda" create -qy -p "$PWD/.tools/kaldi" -c conda-forge --override-channels 'kaldi=*=cpu*'
      ;;
    slurm) [ -x /usr/sbin/slurmctld ] || apt_install slurm-wlm munge ;;
    chromium) command -v chromium >/dev/null || apt_install chromium fonts-dejavu-core ;;
    *) echo "$0: unknown tool $tool" >&2 && exit 2 ;;
  esac
  command -v sox >/dev/null || apt_install sox
  command -v ffmpeg >/dev/null || apt_install ffmpeg
done
