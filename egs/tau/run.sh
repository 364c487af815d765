#!/usr/bin/env bash
# Any system, on the official split of TAU Urban Acoustic Scenes (DCASE 2018 to 2022, task 1).
set -euo pipefail

help_message="Usage: $0 (--corpus DIR | --demo) [options]

Trains on the official training list of a TAU Urban Acoustic Scenes development set, and tests on
its test list. The results are broken down by device and city.

  --corpus DIR       the corpus as it unpacks: meta.csv, evaluation_setup/ and audio/
  --num-folds K      also cross-validate inside the training list (default: 0, for none)
  --demo             simulate a small corpus, and run on that
  --demo-locations N its locations per scene (default: 4; 50 gives the size of the 2022 corpus)
  --demo-seconds S   clips of 1 s per location (default: 6; 460 gives that size)"

systems="best"
corpus='' num_folds=0 demo=false demo_locations=4 demo_seconds=6

recipe=$(unset CDPATH && cd "$(dirname "$0")" && pwd)
# shellcheck source=utils/start_recipe.sh
. "$recipe/utils/start_recipe.sh"
tau=$recipe/local/tau.py
$demo || [ -n "$corpus" ] || parse_options_fail "give either --corpus or --demo"

if $demo && stage 0 "simulate a corpus"; then
  "$tau" simulate ${nj:+"--nj=$nj"} --locations="$demo_locations" --seconds="$demo_seconds" \
    "$work_dir/corpus"
fi

if stage 1 "the clips of the official training and test lists"; then
  "$tau" prepare --num-folds="$num_folds" --seed="$seed" --channels="$channels" \
    "${corpus:-$work_dir/corpus}" "$data"
  validate_lists
fi

if stage 2 "features"; then
  make_system_feats.py "${for_systems[@]}" "$work_dir"
fi

if stage 3 "a model of the training list"; then
  train_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 4 "classify the test list"; then
  decode_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 5 "accuracy and log loss, by scene, device and city"; then
  report.py "${for_systems[@]}" "$work_dir"
fi
