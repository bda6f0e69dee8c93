"""The files of tools that evalkit does not read itself, each known by its start, and the step that converts it."""

import re
from pathlib import Path

from evalkit.errors import InputError
from evalkit.inputs.files import files_in, first_bytes

NAMED = " --input_file_name SAMPLE"
# For each tool that hAMRonization reads: a heading that gives it away, and the options that `hamronize` needs.
RESULTS = {
    "abricate": (rb"%COVERAGE", ""),
    "rgi": (rb"Best_Hit_ARO|ARO Term", NAMED),
    "ariba": (rb"ariba_ref_name", f"{NAMED} --reference_database_name NAME"),
    "srst2": (rb"\WDB\Wgene\Wallele\W", NAMED),
    "staramr": (rb"Isolate ID\WGene\W(?!Data Type)", ""),
    "kmerresistance": (rb"#Template\WScore", NAMED),
    "deeparg": (rb"#ARG\Wquery-start", NAMED),
    "resfinder": (rb'Resistance gene\WIdentity|"type": *"software_result"', ""),
}
# A tool's summary has a row for each sample, and has lost the places of its hits. These are the files that have them.
SUMMARIES = {
    "abricate": (rb"FILE\WNUM_FOUND", "REPORT.tsv"),
    "ariba": (rb"\Aname,.*\.(match|assembled)\b", "report.tsv"),
    "srst2": (
        rb"\ASample\t(.*_(Bla|AGly|Sul|Tet)\b|(?s:.*)\t[A-Za-z]\S*_\d+[*?]*\s)",
        "SAMPLE__fullgenes__DB__results.txt",
    ),
    "staramr": (rb"Isolate ID\W.*(Genotype|Data Type)", "resfinder.tsv"),
}
ABRITAMR = rb"\A\t?Isolate\t.*(ESBL|Carbapenemase|Beta-lactam)"


def _command(tool: str, file: str) -> str:
    versions = " --analysis_software_version VERSION --reference_database_version VERSION"
    arguments = "RESULTS.json" if tool == "resfinder" else f"{file}{RESULTS[tool][1]}{versions}"
    return f"`hamronize {tool} {arguments} --output hits.tsv`"


def refuse_other_tools(path: Path) -> None:
    """Say what to do with a file or a folder in which no gene could be read, if it is a known tool's."""
    starts = {file: first_bytes(file) or b"" for file in (files_in(path)[:20] if path.is_dir() else [path])}
    for file, start in starts.items():
        for tool in (tool for tool, (heading, _) in RESULTS.items() if re.search(heading, start)):
            cause = f"this is {tool}'s own output; give it in hAMRonization's format: {_command(tool, file.name)}"
            raise InputError(file, cause)
    for file, start in starts.items():
        for tool, (heading, results) in SUMMARIES.items():
            if re.search(heading, start):
                cause = f"this looks like {tool}'s summary, which does not count copies; convert the tool's own results"
                raise InputError(file, f"{cause}, and give those: {_command(tool, results)}")
        if re.search(ABRITAMR, start):
            cause = "this looks like abritAMR's summary, which does not count copies; give the folder that holds"
            raise InputError(file, f"{cause} each sample's folder with its amrfinder.out, as --truth or --calls")
