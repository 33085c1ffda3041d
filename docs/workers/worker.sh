#!/bin/sh
# A worker in shell, on the command line and jq: worker.sh COMMAND…
# Its claims live by its pid, so its task is offered again the moment that it dies.
set -eu
export TASKLANE_AGENT="shell-$$"

while :; do
    code=0
    claim=$(tasklane claim --wait --pid $$ --json) || code=$?
    case $code in
        0) ;;
        3) exit 0 ;; # No task is open.
        *) printf '%s\n' "$claim" >&2; exit "$code" ;;
    esac

    # `done` and `fail` read these, as can the command.
    TASKLANE_TASK=$(printf %s "$claim" | jq -r .task.id)
    TASKLANE_RUN=$(printf %s "$claim" | jq -r .run)
    export TASKLANE_TASK TASKLANE_RUN

    # Exit code 4 says that the task was taken away meanwhile, which is no reason to stop.
    if "$@"; then
        tasklane "done" || [ $? = 4 ]
    else
        tasklane fail --reason "the command failed" || [ $? = 4 ]
    fi
done
