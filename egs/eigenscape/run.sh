#!/usr/bin/env bash
# Green and Murphy 2017, "Acoustic scene classification using spatial features".
set -euo pipefail

help_message="Usage: $0 [--corpus DIR | --demo] [options]

MFCC and DirAC features with GMMs on EigenScape. Without --corpus or --demo, this downloads the
first-order set (12.6 GB) into the work directory.

  --corpus DIR       the corpus as it unpacks
  --full             download all four orders (113.6 GB), which the best system can use
  --zip-dir DIR      where the zips are, or should go
  --mirror URL       a site to download from in place of Zenodo
  --demo             simulate a small corpus, and run on that
  --demo-locations N its recordings per scene (default: 8, as in the corpus)
  --demo-seconds S   their length (default: 30; the corpus has 600)"

systems="mfcc_gmm dirac_gmm all_gmm azimuth_gmm elevation_gmm diffuseness_gmm elev_diff_gmm"
corpus='' full=false zip_dir='' mirror='' demo=false demo_locations=8 demo_seconds=30

recipe=$(unset CDPATH && cd "$(dirname "$0")" && pwd)
# shellcheck source=utils/start_recipe.sh
. "$recipe/utils/start_recipe.sh"
eigenscape=$recipe/local/eigenscape.py

if [ -z "$corpus" ] && stage 0 "get the corpus"; then
  if $demo; then
    "$eigenscape" simulate ${nj:+"--nj=$nj"} --locations="$demo_locations" \
      --seconds="$demo_seconds" "$work_dir/corpus"
  else
    "$eigenscape" download --full="$full" --zip-dir="$zip_dir" --mirror="$mirror" "$work_dir/corpus"
  fi
fi

if stage 1 "30 s segments, in four folds by recording"; then
  "$eigenscape" prepare --seed="$seed" --channels="$channels" "${corpus:-$work_dir/corpus}" "$data/all"
  validate_data_dir.py --remember ${nj:+"--nj=$nj"} "$data/all"
fi

if stage 2 "spectral and spatial features"; then
  if uses mfcc; then # 20 MFCCs of the omnidirectional channel
    make_feats.py "${for_jobs[@]}" --config "$conf/mfcc.conf" "$data/all" "$data/all_mfcc"
  fi
  if uses dirac; then # azimuth (columns 0-19), elevation (20-39) and diffuseness (40-59) by band
    make_feats.py "${for_jobs[@]}" --config "$conf/dirac.conf" "$data/all" "$data/all_dirac"
  fi
  # Each system's columns of those, and any other features, as conf/systems/<name>.conf has them.
  make_system_feats.py "${for_systems[@]}" "$work_dir"
fi

if stage 3 "a model for each system and fold"; then
  if uses gmm_full; then # ten full-covariance Gaussians for each scene
    train_systems.py "${for_systems[@]}" --classifier "$conf/gmm_full.conf" "$work_dir"
  fi
  train_systems.py "${for_systems[@]}" "$work_dir" # any system that is not the paper's
fi

if stage 4 "give each test segment the scene of the highest summed log-likelihood"; then
  decode_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 5 "accuracies and confusions"; then
  report.py "${for_systems[@]}" "$work_dir"
fi
