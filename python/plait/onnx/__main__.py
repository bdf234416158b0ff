"""Writes an ONNX model as .plait text, its weights, and a C library that needs neither Python nor Plait."""

import argparse
import sys
from pathlib import Path

from plait._errors import Error


def main() -> int:
    parser = argparse.ArgumentParser("python -m plait.onnx", description=__doc__)
    parser.add_argument("model", type=Path, help="the .onnx file")
    parser.add_argument("-o", dest="folder", metavar="DIR", type=Path, required=True, help="the folder to write")
    parser.add_argument("--name", default="model", help="the name of the files and the functions; by default model")
    parser.add_argument("--target", default="host", help="a CPU, as for plait compile; by default host")
    options = parser.parse_args()
    from plait.onnx._export import export

    try:
        print(*export(options.model, options.folder, options.name, options.target), sep="\n")
    except Error as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
