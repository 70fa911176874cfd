"""Builds images and loads them into the development cluster: python -m hack.imaging [NAME...]."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from hack.cache import BuildError, reporting_errors
from hack.imaging.buildah import find
from hack.imaging.catalog import DEFAULT, IMAGES
from hack.imaging.load import load


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.imaging", description=__doc__)
    parser.add_argument("names", nargs="*", default=DEFAULT, help=f"any of {', '.join(IMAGES)}")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--build", action="store_true", help="only build, which needs no cluster")
    mode.add_argument("--load", action="store_true", help="also take the full names of built images")
    args = parser.parse_args()

    def make(name: str) -> None:
        if name in IMAGES:
            image = IMAGES[name]()
        elif args.load and (built := find(name)):
            image = built
        else:
            raise BuildError(
                f"there is no image {name}: name one that is built, or one of {', '.join(IMAGES)}"
            )
        if not args.build:
            load(image)

    with reporting_errors(), ThreadPoolExecutor() as pool:
        list(pool.map(make, args.names))


if __name__ == "__main__":
    main()
