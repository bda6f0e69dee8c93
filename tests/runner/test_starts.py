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
    "asyncio.get_running_loop().is_running()",
    "later = asyncio.ensure_future(asyncio.sleep(0.01, 'done'))",
    "await later",
    "import logging\nlogging.basicConfig(level=logging.INFO)\nlogging.info('logged')",
    "type(get_ipython().kernel).__name__, type(get_ipython()).__name__",
    "import subprocess\nsubprocess.run(['cat']).returncode",
    "",
]


def outputs_of(cell):
    """A picture's bytes need not be compared."""
    for output in cell.outputs:
        if "image/png" in output.get("data", {}):
            output.data["image/png"] = output.data["image/png"][:40]
    return cell.execution_count, cell.outputs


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
    for expected in ("<Figure size 640x480 with 1 Axes>", "INFO:root:logged", "'done'", "IPythonKernel", "\\r2"):
        assert expected in str(shown["fork"])


def test_spawn_is_a_stock_kernel(light):
    light.notebook("03_plasmid", "import sys\nprint(type(get_ipython()).__name__, 'evalkit' in sys.modules)")
    light.run(env=os.environ | {"EVALKIT_START": "spawn"})
    assert "ZMQInteractiveShell False" in (light.out / "0.3K/all/03_plasmid.ipynb").read_text()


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
    assert "cell 3 (class Bad:): KeyError: 'x'\n" in light.stderr


def printed(light):
    cells = nbformat.read(light.out / "0.3K/all/03_plasmid.ipynb", 4).cells
    return [output.text.replace("\r\n", "\n") for cell in cells for output in cell.outputs]


def test_what_other_processes_print_is_shown_in_order_under_their_cell(light):
    # As in JupyterLab, a thread of the kernel passes it on, which takes a moment.
    program = "print('before')\nos.system('echo from a program; sleep 1')\nprint('after')\n!echo last"
    child = """import multiprocessing, time
child = multiprocessing.get_context("fork").Process(target=print, args=["from a child"])
child.start(), child.join(), time.sleep(1);"""
    light.notebook("03_plasmid", program, child)
    light.run()
    assert printed(light) == ["before\nfrom a program\nafter\nlast\n", "from a child\n"]


def test_no_line_of_a_flood_of_output_is_lost(light):
    light.notebook("03_plasmid", "for n in range(4000):\n    print(n, flush=True)")
    light.run()
    assert printed(light) == ["".join(f"{n}\n" for n in range(4000))]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_the_kernels_sockets_are_private_however_long_the_temporary_folders_path(light, tmp_path, start):
    (long := tmp_path / ("long" * 30)).mkdir()
    source = f"""# {start}
app = get_ipython().kernel.parent
folder = pathlib.Path(app.ip).parent
print(app.transport, oct(folder.stat().st_mode)[-3:], any(path.is_socket() for path in folder.iterdir()), folder)"""
    light.notebook("03_plasmid", source)
    light.run(env=os.environ | {"EVALKIT_START": start, "TMPDIR": str(long)})
    *facts, folder = printed(light)[0].split()
    assert facts == ["ipc", "700", "True"]
    assert not os.path.lexists(folder)


def test_nobodys_start_up_files_run(light, tmp_path):
    (startup := tmp_path / "profile_default/startup").mkdir(parents=True)
    (startup / "mine.py").write_text("meddled = True")
    for start in ("fork", "spawn"):
        light.notebook("03_plasmid", f"print('meddled' in globals())  # {start}")
        settings = {"EVALKIT_START": start, "IPYTHONDIR": str(tmp_path), "PYTHONSTARTUP": str(startup / "mine.py")}
        light.run(env=os.environ | settings)
        assert printed(light) == ["False\n"]


def test_a_published_notebook_finds_the_modules_beside_its_original(light, tmp_path, command):
    light.notebook("03_plasmid", "import helper\nprint(helper.ANSWER)")
    light.run()
    published = light.out / "0.3K/all/03_plasmid.ipynb"
    (tmp_path / "again.ipynb").write_bytes(published.read_bytes())
    command(*["again.ipynb"] * 2, "-k", "python3", "-r", "out_dir", ".", module="papermill", cwd=tmp_path)
    assert nbformat.read(tmp_path / "again.ipynb", 4).cells[-1].outputs[0].text == "42\n"
    # A further notebook has the page made anew, from the published notebook.
    light.notebook("07_mine")
    light.run()
    assert "sys.path" not in published.with_suffix(".html").read_text()
