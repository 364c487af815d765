"""All the levels of a survey, without the features that survey.py also makes: meter.py FILE."""

import sys

from sonoscene import cli
from sonoscene.audio.files import open_file
from sonoscene.survey.metering import WindowMeter


def main():
    with open_file(sys.argv[1]) as source:
        meter, size = WindowMeter(source), 10 * source.rate
        for start in range(0, source.length, size):
            meter.begin(window := source.span()[start : start + size])
            for block in source.blocks(window, meter.channels):
                meter.push(block)
            print(meter.results()[0].laeq)


if __name__ == "__main__":
    cli.run(main)
