"""trim.py DIRECTORY HOME...: copies the recordings of trials from their homes, without what no driver reads."""

import json
import sys
from pathlib import Path
from typing import Any

BULKY = {
    "agents", "authMethods", "availableCommands", "configOptions", "executionLifecycle", "modelChannel", "models",
    "modelUsage", "modes", "permission_suggestions", "plugins", "qwenTranscript", "rawOutput", "sections", "skills",
    "slash_commands", "subagent_stats", "toolCalls", "toolLifecycle", "toolResults", "tools", "toolsAdded", "uuid",
}  # fmt: skip
SESSION_FILES = (".codex/sessions/*/*/*/*.jsonl", ".gemini/tmp/*/chats/*.jsonl")


def trim(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: trim(item) for key, item in value.items() if key not in BULKY}
    if isinstance(value, list):
        return [trim(item) for item in value]
    return value[:400] if isinstance(value, str) else value


def compact(value: Any) -> str:
    return json.dumps(trim(value), separators=(",", ":"), ensure_ascii=False)


def printed(recording: Path) -> list[str]:
    lines = []
    for line in recording.read_text().splitlines():
        time, stream, text = line.split(" ", 2)
        if "available_commands_update" in text:
            continue
        if stream == "stdout":
            lines.append(f"{time} {stream} {compact(json.loads(text))}")
        elif not text.startswith(" "):
            lines.append(f"{time} {stream} {text[:200]}".rstrip())
    return lines


def usage_records(home: Path) -> list[str]:
    lines = []
    for pattern in SESSION_FILES:
        for file in home.glob(pattern):
            for record in map(json.loads, file.read_text().splitlines()):
                if "tokens" in record or record.get("payload", {}).get("type") == "token_count":
                    lines.append(f"{record['timestamp']} file {compact(record)}")
    return lines


def main() -> None:
    directory = Path(sys.argv[1])
    facts = []
    for home in map(Path, sys.argv[2:]):
        for recording in sorted(home.glob("*-*-?.txt")):
            lines = printed(recording)
            # A good turn is replayed without the session file, to show that the drivers do not need one.
            if "-good-" not in recording.name:
                lines = sorted(lines + usage_records(home), key=lambda line: line.split(" ")[0])
            (directory / recording.name).write_text("\n".join(lines) + "\n")
        known = {}
        if (usage := home / "model/usage.json").exists():
            known["tokens"] = list(json.loads(usage.read_text())["conversation"].values())
        if (reset := home / "model/reset").exists():
            known["reset"] = json.loads(reset.read_text())
        facts.append(f"  {json.dumps(home.name)}: {json.dumps(known)}")
    (directory / "facts.json").write_text("{\n" + ",\n".join(facts) + "\n}\n")


if __name__ == "__main__":
    main()
