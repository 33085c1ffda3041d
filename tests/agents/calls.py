"""Turns a step of the script into a call of one of the tools that the agent offers."""

import json
import os
import re
import shlex

from apis import Call, Json, Tool

STATUSES = {"done": "completed", "hold": "on_hold", "fail": "failed"}


def find(tools: list[Tool], *names: str) -> Tool | None:
    """Each agent puts a prefix of its own before the name of an MCP tool."""
    for name in names:
        for tool in tools:
            if tool.name == name or tool.name.endswith("_" + name):
                return tool
    return None


def fill(tool: Tool | None, **arguments: str) -> Call | None:
    """Agents name the same argument differently, so this passes those that the tool has."""
    if tool is None:
        return None
    return Call(tool, {name: value for name, value in arguments.items() if name in tool.fields})


def absolute(path: str, request: str) -> str:
    directories = re.findall(r"[Ww]orking (?:in the )?directory: (/[^\s\\]+)", request)
    return os.path.join(directories[-1], path) if directories else path


def report(step: Json, tools: list[Tool], request: str) -> Json:
    """The step that reports through MCP if that is offered, or else through the command line."""
    verb = step["report"]
    text = step.get("text", "Did it")
    if not find(tools, "exec", "tool_call", "todo_update"):
        return {"shell": f"tasklane {verb} -m {shlex.quote(text)}"}
    task = step.get("id") or re.findall(r"Your task: (\w+)", request)[-1]
    field = "summary" if verb == "done" else "reason"
    return {"tool": "todo_update", "args": {"id": task, "status": STATUSES[verb], field: text}}


def codex_call(step: Json, code: Tool) -> Call:
    """Codex offers one tool, which runs JavaScript. In that, the other tools are functions."""
    argument: Json | str
    if "tool" in step:
        name = f"ALL_TOOLS.find(tool => tool.name.endsWith('{step['tool']}')).name"
        argument = step.get("args", {})
    elif "write" in step:
        lines = "".join(f"+{line}\n" for line in step["text"].splitlines())
        name = "'apply_patch'"
        argument = f"*** Begin Patch\n*** Add File: {step['write']}\n{lines}*** End Patch\n"
    else:
        name = "'exec_command'"
        argument = {"cmd": step.get("shell") or f"cat {shlex.quote(step['read'])}"}
    return Call(code, f"text(await tools[{name}]({json.dumps(argument)}))")


def qwen_call(name: str, arguments: Json, tools: list[Tool], request: str) -> Call | None:
    """Qwen Code calls an MCP tool through `tool_call`, and only once `tool_search` has shown it."""
    search = find(tools, "tool_search")
    bridge = find(tools, "tool_call")
    if not (search and bridge):
        return None
    if f'"query": "select:{name}"' not in request:
        return Call(search, {"query": f"select:{name}"}, is_preparation=True)
    return Call(bridge, {"name": name, "arguments": arguments})


def call_for(step: Json, tools: list[Tool], request: str) -> Call | None:
    """`None` if no tool is offered that could do the step."""
    if "report" in step:
        step = report(step, tools, request)
    if code := find(tools, "exec"):
        return codex_call(step, code)
    if "tool" in step:
        arguments = step.get("args", {})
        if tool := find(tools, step["tool"]):
            return Call(tool, arguments)
        return qwen_call(f"mcp__tasklane__{step['tool']}", arguments, tools, request)
    if "shell" in step:
        return fill(find(tools, "Bash", "bash", "run_shell_command"), command=step["shell"], description="Run it")
    if "read" in step:
        path = absolute(step["read"], request)
        return fill(find(tools, "Read", "read", "read_file"), file_path=path, filePath=path, path=path)
    path = absolute(step["write"], request)
    tool = find(tools, "Write", "write_file", "write")
    return fill(tool, file_path=path, filePath=path, path=path, content=step["text"])
