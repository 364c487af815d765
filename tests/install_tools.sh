#!/usr/bin/env bash
# Installs the named tools if they are missing: kaldi and a newer python from conda-forge into
# .tools/, the benchmark's peers there with pip, and the others from Debian.
set -euo pipefail
cd "$(dirname "$0")/.."

apt_install() {
  local sudo=sudo
  [ "$(id -u)" -ne 0 ] || sudo="env"
  $sudo apt-get update -q
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$@"
}

conda_install() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "$0: $1 comes from conda-forge, which needs micromamba, mamba or conda" >&2
    exit 1
  }
  "$conda" create -qy -p "$PWD/.tools/$1" -c conda-forge --override-channels "$2"
}

# acoustic-toolbox asks for pysoundfile, which would take the place of soundfile.
install_peers() {
  python3 -m pip install -q --upgrade --target .tools/peers opensmile==2.6.0 six tabulate
  python3 -m pip install -q --no-deps --target .tools/peers acoustic-toolbox==0.2.2
}

for tool in "$@"; do
  case $tool in
    kaldi) [ -d "${KALDI_BIN:-.tools/kaldi/bin}" ] || conda_install kaldi 'kaldi=*=cpu*' ;;
    python) [ -x "${SONOSCENE_NEWER_PYTHON:-.tools/python/bin/python3}" ] || conda_install python python=3.13 ;;
    peers) [ -d .tools/peers/acoustic_toolbox ] || install_peers ;;
    sox | ffmpeg) command -v "$tool" >/dev/null || apt_install "$tool" ;;
    slurm) [ -x /usr/sbin/slurmctld ] || apt_install slurm-wlm munge ;;
    chromium) command -v chromium >/dev/null || apt_install chromium fonts-dejavu-core ;;
    *) echo "$0: unknown tool $tool" >&2 && exit 2 ;;
  esac
done
