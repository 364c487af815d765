#!/usr/bin/env bash
# Any system, on your own labelled recordings.
set -euo pipefail

help_message="Usage: ${SONOSCENE_NAME:-$0} (--corpus DIR | --labels FILE) [options]

Cross-validates on your recordings, and trains exp/<system>/final for use on new ones.

  --corpus DIR       holds <scene>/<location>/<files>, or <scene>/<file> with a file per location,
                     or audio with Audacity's or Raven's label files beside it
  --labels FILE      a table with the columns file and scene, and optionally location, fold,
                     start and end (of a labelled stretch) and split (train or test)
  --segment-seconds S  the length of an example (default: 10); 0 keeps the files whole
  --num-folds K      unless the table gives folds (default: 4)
  --layout L         ambix, n3d or fuma, for files of more than two channels that state none"

systems="best"
corpus='' labels='' segment_seconds=10 num_folds=4 layout=''

recipe=$(unset CDPATH && cd "$(dirname "$0")" && pwd)
# shellcheck source=utils/start_recipe.sh
. "$recipe/utils/start_recipe.sh"

# There is nothing to download, so there is no stage 0.

if stage 1 "segments, in folds that never split a location"; then
  "$recipe/local/custom.py" --corpus="$corpus" --labels="$labels" --layout="$layout" \
    --channels="$channels" --segment-seconds="$segment_seconds" --num-folds="$num_folds" \
    --seed="$seed" "$data/all"
  validate_lists
fi

if stage 2 "features"; then
  # Each system's conf/systems/<name>.conf names them. One read of the audio gives them all.
  make_system_feats.py "${for_systems[@]}" "$work_dir"
fi

if stage 3 "a model for each fold, and a final one"; then
  # For best and pretrained, conf/fusion.conf: an expert for each feature type, then their mix.
  train_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 4 "classify each fold"; then
  decode_systems.py "${for_systems[@]}" "$work_dir"
fi

if stage 5 "results"; then
  report.py "${for_systems[@]}" "$work_dir"
fi
