"""From runs to the text of every generated file. Nothing is written here."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from bench.analysis.advice import WORRYING_SHARE
from bench.analysis.scores import suite_weights
from bench.calibration.page import render_page
from bench.calibration.records import Report
from bench.core.chat import Settings
from bench.core.enums import Profile, Route
from bench.site import charts, downloads, head_to_head, run_page, text
from bench.site.board import Board, make_board
from bench.site.privacy import WITHHELD, Scrubber
from bench.site.results import PublicRun, true_route
from bench.store.scores import overall_shares
from bench.suite.fingerprint import fingerprint
from bench.suite.loader import shipped_suites
from bench.suite.model import Suite
from bench.tasks.registry import make_task


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bench.site"),
        autoescape=True,
        finalize=text.escape,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    helpers: list[Callable[..., object]] = [
        *(text.compact, text.context_label, text.count, text.counted, text.day, text.duration),
        *(text.figure, text.in_words, text.points, run_page.software),
        *(charts.bounds, charts.score_axis, charts.short, charts.speed_charts),
    ]
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {
        "head_to_head": head_to_head.link,
        "public": Scrubber().text,
        "WORRYING_SHARE": WORRYING_SHARE,
        "SCATTER_HEIGHT": charts.SCATTER_HEIGHT,
        "STYLES": charts.STYLES,
        "WITHHELD": WITHHELD,
        "root": "",
    }
    return environment


def render(suite: Suite, runs: Sequence[PublicRun], calibration: Report | None) -> dict[str, str]:
    """The files by their path in the docs folder."""
    templates = {spec.name: make_task(spec, {}).templates() for spec in suite.tasks}
    current = fingerprint(suite, templates)
    boards = [board for profile in Profile if (board := make_board(suite, current, profile, runs)).entries]
    boards.sort(key=lambda board: -len(board.ranked))
    date = text.day(max(run.date for run in runs)) if runs else None
    suite_argument = suite.version if suite.version in shipped_suites() else "SUITE.toml"

    def page(template: str, **values: object) -> str:
        return _environment().get_template(template).render(suite=suite, date=date, **values)

    pages = {
        "index.md": page("index.md", suite_argument=suite_argument, **_overview(suite, runs, boards)),
        "head-to-head.md": page(
            "head-to-head.md", boards=[board for board in boards if len(board.entries) > 1]
        ),
        "methodology.md": page(
            "methodology.md",
            templates=templates,
            fingerprint=current,
            shares=overall_shares(suite_weights(suite)),
            defaults=Settings(),
        ),
        "calibration.md": page("calibration.md", report=calibration and _calibration(calibration)),
        "data/results.json": downloads.results_json(suite, date, runs, boards),
        "data/results.csv": downloads.results_csv(suite, boards),
        "data/speed.csv": downloads.speed_csv(runs),
        "data/verdicts.js": head_to_head.script(
            suite, [board for board in boards if board.entries[1:]], None
        ),
    }
    for run in runs:
        reports = [
            run_page.make_report(suite, board, entry)
            for board in boards
            for entry in board.entries
            if entry.run is run
        ]
        pages[f"{run.page}.md"] = page(
            "run.md",
            root="../",
            run=run,
            reports=reports,
            tabs=[
                (report.entry.scores.profile, text.counted(report.entry.items, "item")) for report in reports
            ],
            set_up=run_page.set_up(run),
            commands=run_page.commands(suite, suite_argument, run),
        )
    assets = (files("bench.site") / "assets").iterdir()
    return pages | {
        f"assets/{asset.name}": asset.read_text("utf-8") for asset in assets if asset.name[0] != "."
    }


def _calibration(report: Report) -> Markup:
    return Markup(render_page(Report.model_validate(Scrubber().values(report.model_dump(mode="json")))))


def _overview(suite: Suite, runs: Sequence[PublicRun], boards: Sequence[Board]) -> dict[str, object]:
    in_order = dict.fromkeys([*(entry.run for board in boards for entry in board.entries), *runs])
    return {
        "runs": runs,
        "board_list": boards,
        "tabs": [(board.profile, text.counted(len(board.entries), "run")) for board in boards],
        "speed_only": [run for run in runs if not run.scores],
        "timed": [
            (run.name + " (through a hub)" * (true_route(timing) is Route.HUB), timing)
            for run in in_order
            if run.speed and (timing := run.speed.main).contexts
        ],
        "task_titles": [
            (category, ", ".join(task.title or task.name for task in tasks))
            for category, tasks in suite.categories.items()
        ],
    }
