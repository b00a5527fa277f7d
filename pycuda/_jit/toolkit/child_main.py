"""The script that :mod:`child` starts. To start quickly, it runs without the site's packages."""
from __future__ import annotations

import os
import pickle
import sys


def main() -> None:
    """Carry out the file ``request`` of the working directory, and write ``result`` beside it."""
    with open("request", "rb") as request, open("result", "wb") as result:
        function, arguments, working_dir = pickle.load(request)
        os.chdir(working_dir)
        pickle.dump(function(*arguments), result)


if __name__ == "__main__":
    sys.path.append(__file__.rsplit(os.sep, 4)[0])  # the folder that holds pycuda
    main()
