"""A forked notebook must give what a stock kernel gives."""

import os

import nbformat
import pytest

from tests.runner.light import Light

CELLS = [
    "print('a', end=''); print('b'); import sys; print('warned', file=sys.stderr)",
    "print('before', flush=True)\ndisplay({'text/html': '<b>x</b>'}, metadata={'k': 1}, raw=True)\n6 * 7",
    "6 * 7;",
    "_ + 1",
    "import pandas as pd\npd.DataFrame({f'c{n}': [n] for n in range(30)})",
    "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.title('a_b');",
    "%matplotlib inline\nplt.bar([1], [2])\nplt.show()\nprint('after')",
    "handle = display('first', display_id=True)",
    "handle.update('second')",
    "from IPython.display import clear_output\nprint('gone', flush=True)\nclear_output(wait=True)\nprint('kept')\n"
    "clear_output(wait=True)",
    "%%capture caught\nprint('hidden')\ndisplay(1)",
    "caught.stdout, len(caught.outputs)",
    "%%bash\necho from bash",
    "for n in range(30_000):\n    print(n)",
    "words = !echo hello\nwords[0]",
    "import asyncio\nawait asyncio.sleep(0)\nimport helper\nhelper.ANSWER",
    "import pickle\nclass Mine: pass\ntype(pickle.loads(pickle.dumps(Mine()))).__name__",
    "import click\nclick.echo('through click')",
    "from tqdm import tqdm\nfor _n in tqdm(range(2), bar_format='{n}', mininterval=60):\n    pass",
    "os.environ['PAGER'], os.environ['GIT_PAGER']",
    "",
]


def outputs_of(cell):
    """A kernel may split what is printed into several pieces, and a picture's bytes need not be compared."""
    shown = []
    for output in cell.outputs:
        if "image/png" in output.get("data", {}):
            output.data["image/png"] = output.data["image/png"][:40]
        if shown and output.output_type == "stream" and shown[-1].get("name") == output.name:
            shown[-1].text += output.text
        else:
            shown.append(output)
    return cell.execution_count, shown


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    light = Light(tmp_path_factory.mktemp("starts"))
    light.edit(lambda study: study["tiers"].pop("0.6K"))
    (light.notebooks / "helper.py").write_text("ANSWER = 42")
    light.run()
    return light


def test_both_starts_show_the_same_whatever_the_matplotlibrc(light):
    for folder in (light.folder, light.notebooks):
        (folder / "matplotlibrc").write_text("text.usetex: True\nfigure.figsize: 1, 1\n")
    shown = {}
    for start in ("fork", "spawn"):
        light.notebook("03_plasmid", *CELLS, f"# {start}")
        light.run(env=os.environ | {"EVALKIT_START": start}, cwd=light.folder)
        cells = nbformat.read(light.out / "0.3K/all/03_plasmid.ipynb", 4).cells
        nbformat.validate(nbformat.v4.new_notebook(cells=cells))
        shown[start] = [outputs_of(cell) for cell in cells]
    assert shown["fork"] == shown["spawn"]
    assert "<Figure size 640x480 with 1 Axes>" in str(shown["fork"])


def test_spawn_is_a_stock_kernel_and_loads_nothing_of_the_forked_start(light):
    light.notebook("03_plasmid", "import sys\nprint(type(get_ipython()).__name__, 'evalkit' in sys.modules)")
    light.run(env=os.environ | {"EVALKIT_START": "spawn", "PYTHONPROFILEIMPORTTIME": "1"})
    assert "ZMQInteractiveShell False" in (light.out / "0.3K/all/03_plasmid.ipynb").read_text()
    assert "evalkit.runner.worker" in light.stderr
    assert "evalkit.runner.shell" not in light.stderr


def test_a_file_that_a_cell_left_open_is_published_whole(light):
    light.notebook(
        "03_plasmid",
        "shown = open(out_dir + '/shown.txt', 'w')\nshown.write('all of it')\nshown",
        "class Log: pass\nlog = Log()\nlog.itself, log.file = log, open(out_dir + '/held.txt', 'w')",
        "log.file.write('all of it')",
    )
    light.run()
    assert light.files()["0.3K/all/shown.txt"] == light.files()["0.3K/all/held.txt"] == b"all of it"


def test_an_error_that_a_cell_only_showed_is_named_in_a_line(light):
    light.notebook("03_plasmid", "class Bad:\n    def _repr_html_(self): raise KeyError('x')\nBad()", "1 + 1")
    light.run(status=1)
    assert "the cell `class Bad:` showed KeyError: 'x'\n" in light.stderr


def test_what_other_processes_print_is_shown_under_their_cell(light):
    child = "child = multiprocessing.Process(target=print, args=['from a child'])\nchild.start()\nchild.join()"
    light.notebook("03_plasmid", "import multiprocessing\nos.system('echo from a program');", child)
    light.run()
    cells = nbformat.read(light.out / "0.3K/all/03_plasmid.ipynb", 4).cells
    assert [output.text for cell in cells for output in cell.outputs] == ["from a program\n", "from a child\n"]
