"""Debian's source and binary packages, from the machine's own mirrors, leaving /etc alone."""

import platform
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .cache import cached
from .commands import Failure, run


def _debian_archives() -> list[str]:
    """Returns "URI SUITE main" for each of Debian's own suites among the machine's sources."""
    codename = platform.freedesktop_os_release()["VERSION_CODENAME"]
    wanted = tuple(f" {codename}{suffix} main" for suffix in ("", "-updates", "-security"))
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    listed = run("apt-get", "indextargets", "--no-release-info", "--format", fields)
    archives = sorted({line for line in listed.splitlines() if line.endswith(wanted)})
    if not archives:
        raise Failure(f"apt's sources do not list the main component of {codename}")
    return archives


@contextmanager
def _private_apt(kind: str) -> Iterator[tuple[Path, list[str]]]:
    """Yields a scratch folder, and apt options for a fresh index of "deb" or "deb-src"."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "lists/partial").mkdir(parents=True)
        keyring = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        sources = scratch / "sources.list"
        sources.write_text("".join(f"{kind} {keyring} {line}\n" for line in _debian_archives()))
        options = [
            f"-oDir::Etc::SourceList={sources}",
            "-oDir::Etc::SourceParts=-",
            f"-oDir::State::Lists={scratch}/lists",
            f"-oDir::Cache={scratch}",
        ]
        run("apt-get", *options, "update")
        yield scratch, options


def debian_source(name: str, only: Sequence[str] = ()) -> Path:
    """Returns the unpacked tree of a source package. It is shared: copy before changing it.

    `only` names the folders to unpack from a large upstream archive, without Debian's patches.
    """

    def fill(folder: Path) -> None:
        tree = folder / "tree"
        with _private_apt("deb-src") as (scratch, options):
            run("apt-get", *options, "source", "--download-only", name, cwd=scratch)
            if only:
                tree.mkdir()
                (archive,) = scratch.glob("*.orig.tar.?z")
                selection = ["--wildcards", "--no-wildcards-match-slash", *(f"*/{p}" for p in only)]
                run("tar", "-xf", archive, "-C", tree, "--strip-components=1", *selection)
            else:
                (description,) = scratch.glob("*.dsc")
                run("dpkg-source", "--no-copy", "--extract", description, tree)

    return cached(f"source-{name}", only, fill) / "tree"


def debian_kernel(metapackage: str) -> Path:
    """Returns the image of the kernel that a package such as linux-image-amd64 stands for."""

    def fill(folder: Path) -> None:
        with _private_apt("deb") as (scratch, options):
            words = run("apt-cache", *options, "depends", metapackage, env={"LC_ALL": "C"}).split()
            run("apt-get", *options, "download", words[words.index("Depends:") + 1], cwd=scratch)
            (package,) = scratch.glob("*.deb")
            run("dpkg-deb", "--extract", package, scratch / "root")
            (image,) = scratch.glob("root/boot/vmlinuz-*")
            (folder / "vmlinuz").write_bytes(image.read_bytes())

    return cached(metapackage, [], fill) / "vmlinuz"


def debian_root(packages: Sequence[str]) -> Path:
    """Returns a minimal installation of this machine's release with these packages. Needs root."""

    def fill(folder: Path) -> None:
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        options = ["--variant=apt", f"--include={','.join(packages)}"]
        archives = [f"deb {archive}" for archive in _debian_archives()]
        run("mmdebstrap", *options, release, folder / "root", *archives)

    return cached("debian-root", packages, fill) / "root"
