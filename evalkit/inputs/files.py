"""Input files as bytes: which files a path stands for, and their encoding."""

import gzip
import math
import re
import zlib
from collections import Counter
from pathlib import Path
from typing import IO

import charset_normalizer

from evalkit.errors import InputError, examples, quoted

TABLE_SUFFIXES = {".tsv", ".csv", ".txt", ".tab", ".out", ".gz", ".parquet", ".xlsx"}
CALL_FILES = {
    "chromosomal": "gene_calls.tsv",
    "plasmid": "plasmid_gene_calls.tsv",
    "segments": "segments.parquet",
    "simulated": "SIMULATED.txt",
}
# A heading that every genotyper's results have.
RESULTS_HEADING = re.compile(
    rb"((gene|element)[ _.]symbol|bla_chr|_acquired) *[\t,;|\"]|(_acquired|bla_chr)[\r\n]", re.I
)
# What users call the report of AMRFinderPlus's `--mutation_all`.
SIDE_FILE_WORD = r"(^|[._-])(all_?)?(mutations?|muts?|point)(_?all)?(?=[._-]|$)"
# A file with one of these in its name is called after what it holds, and not after its sample.
RESULTS_WORD = r"amr|result|out|report|hits|run|(^|[._-])v\d"
# What assemblers, genotypers and file formats add to a sample's name.
SUFFIXES = (
    "contigs?|scaffolds?|assembly|genomic|genome|final|filtered|sorted|trimmed|spades|shovill|skesa|unicycler|"
    "asm|ctg|velvet|flye|megahit|fasta|fas?|fna|fsa|faa|fastq|fq|bam|cram|gff3?|gbk|gbff|gz|"
    "tsv|csv|txt|tab|out|output|results?|report|"
    "amr|amrfinder|amrfinderplus|kleborate|abricate|ariba|rgi|resfinder"
).upper()
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]


def bare_name(path: Path) -> str:
    """A file's name without its table extensions: `ERR1.tsv.gz` is `ERR1`."""
    while path.suffix.lower() in TABLE_SUFFIXES:
        path = path.with_suffix("")
    return path.name


def open_bytes(path: Path) -> IO[bytes]:
    """The file's content, unzipped where it is gzipped."""
    with path.open("rb") as stream:
        zipped = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if zipped else path.open("rb")  # type: ignore[return-value]


def encoding_of(content: bytes, path: Path) -> str:
    """The first of `ENCODINGS` that fits. Tables are too unlike prose for the library's own ranking to hold."""
    matches = charset_normalizer.from_bytes(content, steps=1, threshold=math.inf, cp_isolation=ENCODINGS)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(path, "this is not UTF-8, UTF-16 or Windows text")
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def files_in(folder: Path) -> list[Path]:
    """The files in a folder, and in its folders one level down."""
    paths = (inner for path in _visible(folder) for inner in (_visible(path) if path.is_dir() else [path]))
    return [path for path in paths if path.is_file()]


def first_bytes(file: Path) -> bytes | None:
    """Enough of a file to hold its header, or None if it is damaged."""
    try:
        with open_bytes(file) as stream:
            # Without its zero bytes, a heading in UTF-16 reads as it does in the other encodings.
            return stream.read(1 << 13).replace(b"\0", b"")
    except (OSError, EOFError, zlib.error):
        return None


def _holds_results(file: Path) -> bool:
    start = first_bytes(file)
    # A damaged file may be results, and its reader says what is wrong with it.
    return start is None or file.suffix.lower() in (".parquet", ".xlsx") or bool(RESULTS_HEADING.search(start))


def result_files(path: Path) -> list[Path]:
    """The file itself; or the files of a folder that hold a genotyper's results, or were left empty by one."""
    if not path.exists():
        raise InputError(path, "no such file or folder")
    if not path.is_dir():
        return [path]
    files = files_in(path)
    results = {file for file in files if file.stat().st_size and _holds_results(file)}
    suffixes = {file.suffix for file in results}
    empty = (file for file in files if not file.stat().st_size)
    failed = [file for file in empty if file.suffix in suffixes or (file.parent == path and file.suffix == ".tsv")]
    return sorted([*results, *failed])


def named_as_side_files(files: list[Path]) -> set[Path]:
    """Files such as `S1-mutations.tsv` beside `S1.tsv`, or `mutations.tsv`. `mut-1.tsv` is a sample."""
    remainders = {file: re.sub(SIDE_FILE_WORD, "", _stem(file), flags=re.IGNORECASE) for file in files}
    first_words = {file: re.split("[._-]", rest.strip("._-"))[0] for file, rest in remainders.items()}
    suspects = {file for file in files if remainders[file] != _stem(file)}
    samples = {word for file, word in first_words.items() if file not in suspects}
    return {file for file in suspects if not first_words[file] or first_words[file] in samples}


def _stem(file: Path) -> str:
    """A file's name without its extension, which may be any last word but no number."""
    has_own_extension = bare_name(file) == file.name and file.suffix[1:].isalpha()
    return file.stem if has_own_extension else bare_name(file)


def samples_by_file(files: list[Path], paths: tuple[Path, ...]) -> dict[Path, str]:
    """The sample that each file stands for if its rows name none. `paths` are what the user gave."""
    stems = {file: _stem(file) for file in files}
    # An ending in which the files differ, as in `KP.a` and `KP.b`, is part of the name.
    if len({file.suffix for file in files if stems[file] != bare_name(file)}) > 1:
        stems = {file: bare_name(file) for file in files}
    filled = [file for file in files if file.stat().st_size]
    has_folder_each = len({file.parent for file in filled}) == len(filled)
    is_one_name = len(files) > 1 and len({stems[file] for file in filled}) == 1
    n_folders = Counter(stem for stem, _ in {(stems[file], file.parent) for file in files})
    given, owners = set(paths), {}
    for file, stem in stems.items():
        folder, recurs = file.absolute().parent.name, n_folders[stem] > 1
        is_in_subfolder = recurs or not {file, file.parent} & given
        # Pipelines call each sample's file by a plain word, by the same name, or after its folder.
        is_plain_word = not re.search(r"\d", stem) and (recurs or has_folder_each)
        is_same_name = is_one_name and recurs and re.search(RESULTS_WORD, stem, re.IGNORECASE)
        follows_folder = re.fullmatch(rf"{re.escape(folder)}[._-]\D*", stem)
        owners[file] = folder if is_in_subfolder and (is_plain_word or is_same_name or follows_folder) else stem
    return owners


def without_suffixes(owners: dict[Path, str]) -> dict[Path, str]:
    """The names without what tools add to a file's, unless that is all that tells two of them apart."""
    bare = {file: re.sub(rf"(?<=.)([._-]({SUFFIXES}))+$", "", name, flags=re.I) for file, name in owners.items()}
    return bare if len(set(bare.values())) == len(set(owners.values())) else owners


def refuse_shared_names(sole_samples: dict[Path, str]) -> None:
    """Given the name in each file that has only one, refuse a name that may stand for one sample or for several."""
    first_files: dict[str, Path] = {}
    for file, name in sole_samples.items():
        first = first_files.setdefault(name, file)
        if first != file and not all(name in f"{each.parent.name}/{each.name}" for each in (first, file)):
            raise InputError(
                file,
                f"both this and {first} call their sample {quoted(name)}. If they are one sample, keep one of the "
                "files; if they are two, give each a name of its own",
            )


def call_files(path: Path) -> dict[str, Path]:
    """Those of `CALL_FILES` that a calls folder holds, in any table format."""
    tables = [file for file in _visible(path) if file.suffix.lower() in TABLE_SUFFIXES] if path.is_dir() else []
    found = {}
    for role, usual in CALL_FILES.items():
        matches = [file for file in tables if bare_name(file).lower() == Path(usual).stem.lower()]
        matches = [file for file in matches if file.name == usual] or matches
        if len(matches) > 1:
            raise InputError(path, f"{examples(f.name for f in matches)} could each be {usual}; keep one")
        if matches:
            found[role] = matches[0]
    return found
