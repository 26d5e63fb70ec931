"""Installs the programs of packages.toml into one folder."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

PACKAGES = tomllib.loads(Path(__file__).with_name("packages.toml").read_text())
DEBIAN_RELEASE = "trixie"
FOLDER = Path(__file__).resolve().parents[2] / "target" / "specs"
DEBIAN, CONDA, NPM, PYPI = (FOLDER / name for name in ("debian", "conda", "npm", "pypi"))
DOWNLOADS = FOLDER / "downloads"


def run(*command: str | Path) -> None:
    # npm starts the `node` that is first in the search path.
    env = os.environ | {"PATH": f"{CONDA}/bin:{os.environ['PATH']}"}
    env |= {"CONDA_PKGS_DIRS": str(DOWNLOADS)}
    subprocess.run(command, check=True, env=env, stdout=sys.stderr)


def debian_mirror() -> str:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.run(query, check=True, capture_output=True, text=True).stdout.split()
    if not mirrors:
        sys.exit("apt knows no Debian mirror: run this on Debian, after `apt-get update`")
    return mirrors[0]


def install_debian(packages: list[str]) -> None:
    """Unpacks a whole system. No package's scripts run, so no service starts."""
    for name in ("lists/partial", "archives/partial", "none"):
        (DOWNLOADS / name).mkdir(parents=True)
    (DOWNLOADS / "status").touch()
    (DOWNLOADS / "sources.list").write_text(f"deb {debian_mirror()} {DEBIAN_RELEASE} main\n")
    settings = {
        "Dir::Etc::SourceList": DOWNLOADS / "sources.list",
        "Dir::Etc::SourceParts": DOWNLOADS / "none",
        "Dir::State::Lists": DOWNLOADS / "lists",
        "Dir::State::Status": DOWNLOADS / "status",
        "Dir::Cache": DOWNLOADS,
        "Debug::NoLocking": 1,
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", "?essential", *packages)
    DEBIAN.mkdir()
    for archive in (DOWNLOADS / "archives").glob("*.deb"):
        run("dpkg-deb", "--extract", archive, DEBIAN)


def install_conda(packages: list[str]) -> None:
    channel = ["--override-channels", "--channel", "conda-forge"]
    places = ["--root-prefix", str(DOWNLOADS), "--prefix", str(CONDA)]
    run("micromamba", "create", "--yes", *channel, *places, *packages)


def install_npm(packages: list[str]) -> None:
    places = ["--global", "--prefix", str(NPM), "--cache", str(DOWNLOADS)]
    run(CONDA / "bin/npm", "install", "--ignore-scripts", "--loglevel=error", *places, *packages)


def install_pypi(packages: list[str]) -> None:
    run(CONDA / "bin/python", "-m", "venv", PYPI)
    run(PYPI / "bin/pip", "install", "--quiet", "--no-cache-dir", "--only-binary=:all:", *packages)


# npm and pip come from conda-forge.
INSTALLERS: dict[Path, Callable[[list[str]], None]] = {
    DEBIAN: install_debian,
    CONDA: install_conda,
    NPM: install_npm,
    PYPI: install_pypi,
}


def install() -> None:
    """Installs a registry's packages afresh, unless its list is the one that was last installed."""
    if missing := [it for it in ("apt-get", "bwrap", "micromamba") if not shutil.which(it)]:
        sys.exit(f"this check needs {' and '.join(missing)}")
    for folder, installer in INSTALLERS.items():
        wanted, record = PACKAGES[folder.name], folder.with_suffix(".installed")
        if record.exists() and record.read_text() == wanted:
            continue
        print(f"installing into {folder}", file=sys.stderr)
        record.unlink(missing_ok=True)
        for stale in (folder, DOWNLOADS):
            shutil.rmtree(stale, ignore_errors=True)
        DOWNLOADS.mkdir(parents=True)
        installer(wanted.split())
        shutil.rmtree(DOWNLOADS)
        record.write_text(wanted)
    for name, target in PACKAGES["links"].items():
        link = DEBIAN / name
        link.unlink(missing_ok=True)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target.replace("CONDA", str(CONDA)))
