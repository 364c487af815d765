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
  "$eigenscape" prepare --seed="$seed" "${corpus:-$work_dir/corpus}" "$work_dir/data/all"
  validate_data_dir.py "$work_dir/data/all"
fi

if stage 2 "MFCCs of W; azimuth, elevation and diffuseness by band"; then
  make_system_feats.py "${for_systems[@]}" "$work_dir"
fi

if stage 3 "a GMM for each scene, system and fold"; then
  train_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 4 "give each test segment its likeliest scene"; then
  decode_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 5 "accuracies and confusions"; then
  report.py "${for_systems[@]}" "$work_dir"
fi
