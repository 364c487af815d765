#!/usr/bin/env bash
# Moritz and others 2016, "Acoustic scene classification using time-delay neural networks and
# amplitude modulation filter bank features".
set -euo pipefail

help_message="Usage: $0 [--corpus DIR | --demo] [options]

The DCASE 2016 baseline and the AMFB-TDNN system on TUT Acoustic Scenes 2016. Without --corpus or
--demo, this downloads the development set (8.0 GB) into the work directory.

  --corpus DIR       the corpus as it unpacks, or TUT Acoustic Scenes 2017
  --eval             also decode the evaluation set (2.7 GB), and write submission files
  --zip-dir DIR      where the zips are, or should go
  --mirror URL       a site to download from in place of Zenodo
  --demo             simulate a small corpus, and run on that
  --demo-locations N its locations per scene (default: 4; 13 gives the corpus's size)
  --demo-seconds S   audio per location (default: 10; 180 gives the corpus's size)"

systems="baseline_gmm amfb_tdnn"
corpus='' eval=false zip_dir='' mirror='' demo=false demo_locations=4 demo_seconds=10

recipe=$(unset CDPATH && cd "$(dirname "$0")" && pwd)
# shellcheck source=utils/start_recipe.sh
. "$recipe/utils/start_recipe.sh"
dcase16=$recipe/local/dcase16.py

if [ -z "$corpus" ] && stage 0 "get the corpus"; then
  if $demo; then
    "$dcase16" simulate ${nj:+"--nj=$nj"} --eval="$eval" --locations="$demo_locations" \
      --seconds="$demo_seconds" "$work_dir/corpus"
  else
    "$dcase16" download --eval="$eval" --zip-dir="$zip_dir" --mirror="$mirror" "$work_dir/corpus"
  fi
fi

sets=(all)
if $eval; then sets+=(eval); fi

if stage 1 "the clips, in the four official folds"; then
  "$dcase16" prepare --eval="$eval" --channels="$channels" "${corpus:-$work_dir/corpus}" "$data"
  validate_lists
fi

if stage 2 "cepstral and modulation features"; then
  for set in "${sets[@]}"; do
    if uses mfcc_baseline; then # the baseline's 20 MFCCs, with deltas and accelerations
      make_feats.py "${for_jobs[@]}" --config "$conf/mfcc_baseline.conf" \
        "$data/$set" "$data/${set}_mfcc_baseline"
    fi
    if uses amfb; then # five modulation filters on 13 cepstra, of left, right and their mean
      make_feats.py "${for_jobs[@]}" --config "$conf/amfb.conf" "$data/$set" "$data/${set}_amfb"
    fi
  done
  make_system_feats.py "${for_systems[@]}" "$work_dir" # any features that are not the paper's
fi

if stage 3 "a model for each system and fold"; then
  if uses gmm_diag; then # the baseline: 16 diagonal Gaussians for each scene
    train_systems.py "${for_systems[@]}" --classifier "$conf/gmm_diag.conf" "$work_dir"
  fi
  if uses tdnn; then # five p-norm layers, added one at a time
    train_systems.py "${for_systems[@]}" --classifier "$conf/tdnn.conf" "$work_dir"
  fi
  train_systems.py "${for_systems[@]}" "$work_dir" # any system that is not the paper's
fi

if stage 4 "summed likelihoods, and a majority vote over frames and tracks"; then
  decode_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 5 "accuracies by scene, confusions, and the challenge's submission files"; then
  report.py "${for_systems[@]}" "$work_dir"
  "$dcase16" submit "${for_systems[@]}" "$work_dir"
fi
