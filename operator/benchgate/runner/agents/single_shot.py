"""One prompt with retrieved files, for models that cannot use tools. The reply's diff is the patch."""

import re
from importlib import resources

from jinja2 import StrictUndefined, Template

from benchgate.runner.agents import Submission
from benchgate.runner.agents.retrieval import retrieve
from benchgate.runner.model import Model
from benchgate.runner.workspace import Workspace
from benchgate.wire.messages import AgentOrders

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_GIT_HEADERS = ("diff --git ", "index ", "new file mode ", "deleted file mode ")


def solve(statement: str, workspace: Workspace, model: Model, orders: AgentOrders) -> Submission:
    template = Template(
        resources.files(__package__).joinpath("single_shot.jinja").read_text(), undefined=StrictUndefined
    )
    prompt = template.render(
        statement=statement, excerpts=retrieve(statement, workspace, orders.context_bytes)
    )
    reply = model.ask([{"role": "user", "content": prompt}])["message"].get("content")
    patch = extract_patch(reply if isinstance(reply, str) else "")
    return Submission(patch.encode(), "Submitted" if patch else "NoPatchInReply")


def extract_patch(reply: str) -> str:
    """The diff in a reply, with each hunk's lengths counted again: models rarely get them right."""
    lines = reply.rpartition("</think>")[2].split("\n")
    patch: list[str] = []
    position = 0
    hunks = 0
    while position < len(lines):
        line = lines[position]
        if _starts_file(lines, position):
            patch += lines[position : position + 2]
            position += 2
        elif (header := _HUNK.match(line)) and patch:
            body = _hunk_body(lines, position + 1)
            old, new = (sum(entry[0] in signs for entry in body) for signs in (" -", " +"))
            patch += [f"@@ -{header[1]},{old} +{header[2]},{new} @@", *body]
            position += 1 + len(body)
            hunks += 1
        else:
            if line.startswith(_GIT_HEADERS):
                patch.append(line)
            position += 1
    return "\n".join(patch) + "\n" if hunks else ""


def _starts_file(lines: list[str], position: int) -> bool:
    return lines[position].startswith("--- ") and "".join(lines[position + 1 : position + 2]).startswith(
        "+++ "
    )


def _hunk_body(lines: list[str], start: int) -> list[str]:
    end = start
    while end < len(lines) and lines[end][:1] in " +-\\" and not _starts_file(lines, end):
        end += 1
    while end > start and not lines[end - 1]:
        end -= 1
    # Models drop the space that marks an empty line of context.
    return [line or " " for line in lines[start:end]]
