#!/usr/bin/env python3
"""Train each system on each fold, and a final model on everything."""

from sonoscene import cli, config
from sonoscene.cli.steps import recipe_of, recipe_parser


def main() -> None:
    parser = recipe_parser(__doc__)
    parser.add_argument("--classifier", metavar="CONF", help="only the systems with this conf file")
    args = parser.parse_args()
    recipe = recipe_of(args)
    if args.classifier:
        conf = config.find_conf(args.classifier)
        recipe.systems = [one for one in recipe.systems if one.classifier_conf.samefile(conf)]
    if recipe.systems:
        recipe.train()


if __name__ == "__main__":
    cli.run(main)
