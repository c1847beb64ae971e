"""`workbench provider` and `workbench embed`."""

import gc
import sys
from argparse import Namespace
from typing import cast

from msgspec import structs

from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.operations.common import show, tell
from workbench.cli.output import ask_secret, print_json, print_rows, say, warn
from workbench.config import Currency
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.formatting import counted
from workbench.models.discovery import Offer
from workbench.models.models import HOW_TO_ADD, JOBS, Job, Models
from workbench.why.rows import Rows


def embed(options: Namespace) -> None:
    history = open_history(options)
    if options.delete:
        history.meaning.delete()
        return tell(options, {"passages": 0}, "The semantic index is deleted.")
    from tqdm import tqdm

    gc.enable()
    history.models.fetch_embedder(on_download=lambda name: warn(f"Fetching {name} from the Hugging Face hub, once."))
    sync_aloud(history, text=True, will_query=False)
    shape = "Embedding: {percentage:3.0f}%|{bar}| {remaining} left. Ctrl-C loses nothing"
    with tqdm(total=1, bar_format=shape, leave=False, disable=not sys.stderr.isatty()) as bar:
        built = history.meaning.build(rebuild=options.rebuild, progress=lambda share: bar.update(share - bar.n))
    said = f"Embedded {counted(built.embedded, 'passage')} with {built.model}. The index holds {built.passages:,}."
    return tell(options, built._asdict(), said)


def provider_add(options: Namespace) -> None:
    models, name = _models(options), options.name.strip().lower()
    key = ask_secret("Its key") if options.ask_key else None
    offers = models.add(name, options.url, options.kind, options.key_variable, key)
    said = [f"{name} answers, and offers {counted(len(offers), 'model')}."]
    for job in JOBS:
        if model := getattr(options, job):
            models.use(job, f"{name}:{model}")
            said.append(f"{model} answers, and is used for {job}.")
    if not models.chosen("chat"):
        said.append(f"`workbench provider models {name}` lists them; `provider use chat {name}:MODEL` chooses one.")
    tell(options, {"provider": name, "models": len(offers)}, *said)


def provider_list(options: Namespace) -> None:
    models = _models(options)
    rows = [
        {"provider": name, "kind": one.kind, "url": one.url, "key": models.provider(name).key_source()}
        | {
            job: model.partition(":")[2] if (model := models.chosen(job) or "").startswith(f"{name}:") else None
            for job in JOBS
        }
        for name, one in models.config.providers.items()
    ]
    show(options, rows, f"There is none. {HOW_TO_ADD}", f"provider kind url key {' '.join(JOBS)}")


def provider_models(options: Namespace) -> None:
    rows = Rows(map(structs.asdict, _models(options).offers(options.name)), Offer.__struct_fields__)
    print_rows(rows, options.format, Currency(), nothing="It offers none.")


def provider_key(options: Namespace) -> None:
    provider = _models(options).provider(options.name)
    provider.store_key(key := ask_secret("Its key, or nothing to remove it"))
    tell(options, {"key": provider.key_source()}, f"The key is {'in' if key else 'not in'} the system's keyring.")


def provider_use(options: Namespace) -> None:
    if (job := options.job.lower()) not in JOBS:
        raise UsageError(f'There is no job "{job}". {suggestion(job, JOBS)}')
    model = "" if options.model.lower() == "none" else options.model
    _models(options).use(cast("Job", job), model)
    said = f"{model} answers, and is used for {job}." if model else f"No model is set for {job}."
    tell(options, {job: model or None}, said, *["`workbench embed` builds its index."] * (job == "embedding"))


def provider_test(options: Namespace) -> int:
    models, rows = _models(options), []
    for job in (job for job in JOBS if getattr(models.config.models, job)):
        try:
            models.test(job)
            rows.append({"job": job, "model": models.chosen(job), "error": None})
        except WorkbenchError as error:
            rows.append({"job": job, "model": models.chosen(job), "error": str(error)})
    if not rows:
        raise WorkbenchError(f"No model is set up. {HOW_TO_ADD}")
    if options.format == "json":
        print_json({"rows": rows})
    for row in rows if options.format == "text" else ():
        say(f"{row['job']}, {row['model']}: {row['error'] or 'it answers.'}")
    return int(any(row["error"] for row in rows))


def provider_remove(options: Namespace) -> None:
    _models(options).remove(options.name)
    tell(options, {"removed": options.name}, f"{options.name} is removed.")


def _models(options: Namespace) -> Models:
    return open_history(options).models
