"""Run a notebook and save it as one self-contained file."""

import asyncio
import os
import shutil
import subprocess
from base64 import b64encode
from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert.filters import markdown2html_mistune

from workbench.assets import style_sheet
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.files import replacing
from workbench.kernels import KERNEL_ARGUMENTS, OwnPython, kernel_config, kernel_environment
from workbench.notebook_files import GUIDE_TAG, SUMMARY_TYPE, all_pages, label_of, set_parameters
from workbench.scope import Scope

_BROWSERS = (
    "chromium", "chromium-browser", "google-chrome", "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)  # fmt: skip
_DOCUMENT = """<!doctype html>
<html lang="en" class="wb-page">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
</head>
<body><main class="wb-cells">{cells}</main></body>
</html>
"""


class NotebookError(WorkbenchError):
    def __init__(self, notebook: str, type_name: str, cause: str) -> None:
        super().__init__(f"{notebook} failed with {type_name}: {cause}")
        self.type_name = type_name


class Report:
    """Checks its arguments when it is made, so that a mistake shows before any long work."""

    def __init__(self, name: str, out: Path, parameters: Mapping[str, str]) -> None:
        self._source, self._out = _find(name), out.expanduser().absolute()
        writers: dict[str, Callable[[], bytes]] = {
            ".html": lambda: self._html().encode(),
            ".md": lambda: self._markdown().encode(),
            ".pdf": self._pdf,
            ".ipynb": lambda: nbformat.writes(self._notebook).encode(),
        }
        if (suffix := out.suffix.lower()) not in writers:
            raise UsageError(f'Cannot tell the format of "{out.name}". End the name with {", ".join(writers)}.')
        if self._out.resolve() == self._source.resolve():
            raise UsageError(f"{out} is the notebook itself. Choose another name for the report.")
        if self._out.is_dir():
            raise UsageError(f"{out} is a folder. Give the name of a file.")
        self._render = writers[suffix]
        self._browser = next(filter(None, map(shutil.which, _BROWSERS)), None)
        if suffix == ".pdf" and not self._browser:
            raise WorkbenchError(
                "A PDF is printed by Chrome, Chromium or Edge. Install one, or write .html and print that."
            )
        try:
            self._notebook = nbformat.read(self._source, as_version=4)
            set_parameters(self._notebook, parameters)
        except UsageError:
            raise
        except (ValueError, AttributeError, SyntaxError, nbformat.ValidationError) as error:
            raise WorkbenchError(f"{self._source} is not a notebook that can be run: {error}") from None

    def write(self, scope: Scope) -> None:
        folder = next(one for one in self._out.parents if one.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise WorkbenchError(f"You cannot write in {folder}. Give --out a file in another folder.")
        self._execute(scope)
        content = self._render()
        with replacing(self._out) as draft:
            draft.write_bytes(content)

    def summary(self) -> str:
        """Once it is written: its heading, and the figures or sentences with which it opens."""
        outputs = (output for cell in self._notebook.cells for output in cell.get("outputs", []))
        return "\n".join(filter(None, (one.get("data", {}).get(SUMMARY_TYPE) for one in outputs)))

    def _execute(self, scope: Scope) -> None:
        with TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            manager = AsyncKernelManager(
                kernel_spec_manager=OwnPython(),
                config=kernel_config(folder),
                connection_file=str(folder / "kernel.json"),
            )
            client = NotebookClient(self._notebook, km=manager, record_timing=False)
            environment = kernel_environment(folder, scope.environment(is_synced_elsewhere=True))
            try:
                with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:  # ZeroMQ's kind, on Windows too.
                    runner.run(_run_cells(client, manager, env=environment, cwd=self._source.parent))
            except CellExecutionError as error:
                if error.ename == UsageError.__name__:
                    raise UsageError(error.evalue) from None
                raise NotebookError(self._source.name, error.ename, error.evalue) from None
            except DeadKernelError as error:
                if isinstance(error.__context__, asyncio.CancelledError):
                    raise KeyboardInterrupt from None
                raise WorkbenchError(f"The kernel died while it ran {self._source.name}.") from None

    def _pieces(self) -> list[dict[str, Any]]:
        """The prose and outputs that a report shows, each in the formats that it has."""
        pieces = []
        for cell in self._notebook.cells:
            if cell.cell_type == "markdown" and GUIDE_TAG not in cell.metadata.get("tags", []):
                pieces.append({"text/markdown": cell.source})
            for output in cell.get("outputs", []):
                if output.get("name") != "stderr":
                    pieces.append(output.get("data") or {"text/plain": output.get("text", "")})
        return pieces

    def _html(self) -> str:
        cells = "\n".join(f'<div class="wb-cell">{_as_html(piece)}</div>' for piece in self._pieces())
        style = "" if style_sheet() in cells else f"<style>{style_sheet()}</style>"
        return _DOCUMENT.format(title=escape(label_of(self._source.stem)), cells=style + cells)

    def _markdown(self) -> str:
        return "\n\n".join(filter(None, map(_as_markdown, self._pieces()))) + "\n"

    def _pdf(self) -> bytes:
        with TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True) as name:
            page, pdf = Path(name, "report.html"), Path(name, "report.pdf")
            page.write_text(self._html(), encoding="utf-8")
            command = [str(self._browser), "--headless", "--no-pdf-header-footer", "--disable-background-networking"]
            if hasattr(os, "geteuid") and os.geteuid() == 0:
                command.append("--no-sandbox")  # Chromium demands it of root.
            command += [f"--user-data-dir={name}/profile", f"--print-to-pdf={pdf}", page.as_uri()]
            printed = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if not pdf.exists():
                raise WorkbenchError(f"{self._browser} could not print the report: {printed.stderr.strip()[-300:]}")
            return pdf.read_bytes()


async def _run_cells(client: NotebookClient, manager: AsyncKernelManager, **launch: Any) -> None:
    """`NotebookClient.execute` would answer Ctrl-C with a traceback."""
    await manager.start_kernel(extra_arguments=KERNEL_ARGUMENTS, stderr=subprocess.DEVNULL, **launch)
    try:
        await client.async_start_new_kernel_client()
        client.reset_execution_trackers()
        for index, cell in enumerate(client.nb.cells):
            await client.async_execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
    finally:
        if client.kc:
            client.kc.stop_channels()
        await manager.shutdown_kernel(now=True)


def _find(name: str) -> Path:
    if page := all_pages().get(name.lower()):
        return page
    if (path := Path(name).expanduser().absolute()).is_file():
        return path
    raise UsageError(
        f'There is no notebook "{name}". {suggestion(Path(name).stem, all_pages(), "Give a path, or one of")}'
    )


def _image(piece: dict[str, Any]) -> str | None:
    if "image/svg+xml" in piece:
        return f"data:image/svg+xml;base64,{b64encode(piece['image/svg+xml'].encode()).decode()}"
    return next(
        (f"data:{kind};base64,{piece[kind].strip()}" for kind in ("image/png", "image/jpeg") if kind in piece), None
    )


def _as_html(piece: dict[str, Any]) -> str:
    if image := _image(piece):
        return f'<img alt="Figure" src="{escape(image)}">'
    if "text/html" in piece:
        return str(piece["text/html"])
    if "text/markdown" in piece:
        return f'<div class="wb-prose">{markdown2html_mistune(piece["text/markdown"])}</div>'
    return f"<pre>{escape(piece.get('text/plain', ''))}</pre>"


def _as_markdown(piece: dict[str, Any]) -> str:
    if image := _image(piece):
        return f"![Figure]({image})"
    plain = "\n".join(f"    {line}" for line in piece.get("text/plain", "").splitlines())
    return str(piece.get("text/markdown", plain))
