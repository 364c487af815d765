"""The options and the file list that both corpora's downloads share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from sonoscene.corpus import download
from sonoscene.fetching import RemoteFile
from sonoscene.text import read_text

SITE = "https://zenodo.org"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--zip-dir", default="", help="where zips are, or go (default: CORPUS)")
    parser.add_argument("--mirror", default="", help=f"a site to use in place of {SITE}")
    parser.add_argument("corpus", type=Path, metavar="CORPUS")


def fetch(args: argparse.Namespace, wanted: Callable[[str, str], bool], expansion: float) -> None:
    """Download and unpack the files for which `wanted(record, name)` holds."""
    lines = read_text(Path(__file__).with_name("downloads.tsv")).splitlines()
    site = (args.mirror or SITE).rstrip("/")
    zips = [
        RemoteFile(f"{site}/records/{record}/files/{name}", int(size), md5)
        for record, name, size, md5 in (line.split("\t") for line in lines if line[0] != "#")
        if wanted(record, name)
    ]
    download.download(zips, expansion, Path(args.zip_dir or args.corpus), args.corpus)
