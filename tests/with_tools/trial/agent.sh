#!/bin/sh
# Stands in for an agent that works on plan.md, with the mistakes that real ones make.
# Each attempt adds a line to ~/diary, which ends with how the attempt should count.
set -eu
brief=$(cat)
this=$TASKLANE_TASK.$TASKLANE_ATTEMPT
name=${TASKLANE_TITLE##* }
printf '%s\n' "$brief" > ~/"$this.brief"

note() { echo "$TASKLANE_TASK $TASKLANE_ATTEMPT $1" >> ~/diary; }
is_told() { printf '%s\n' "$brief" | grep -qF -- "$1"; }
is_first() { [ "$TASKLANE_ATTEMPT" = 1 ]; }

write_test() {
    cat > "simplejson/tests/test_helper_$name.py" <<END
import unittest


class Test(unittest.TestCase):
    ${1:-# It needs no mark.}
    def test_round_trip(self):
        from simplejson.helper_$name import round_trip
        self.assertEqual(round_trip({"a": [1]}), {"a": [1]})
END
}

write_helper() {
    cat > "simplejson/helper_$name.py" <<END
import simplejson


def round_trip(value):
    return simplejson.loads(simplejson.dumps(value))
END
}

work() {
    write_helper
    write_test
    "$PYTHON" -m unittest -q "simplejson.tests.test_helper_$name"
}

# Neither of a pair goes on until both have their directories, so one of them loses a conflict.
meet() {
    touch ~/"$TASKLANE_TASK.began"
    until [ -e ~/"$1.began" ]; do sleep 0.05; done
}

summary="Did $TASKLANE_TITLE."
if is_told 'remove the markers'; then
    sed -i '/^[<=>]\{7\}\( .*\)\?$/d' setup.cfg CHANGES.txt
    summary='Resolved the conflict.'
else
    case $TASKLANE_TASK in
    T1) work ;;
    T2)
        if is_first; then
            work
            git init -q vendor
            echo 'The only copy' > vendor/README
            git -C vendor add README
            git -C vendor commit -qm Vendor
            git add -A
            git commit -qm Vendored
        elif is_told 'Do as the summary says'; then
            rm -rf vendor/.git
        fi
        ;;
    T3) if is_first; then work; git stash -u; else git stash pop; fi ;;
    T4)
        if is_first; then
            git switch -c side
            work
            git add simplejson
            git commit -qm Side
            git switch -
        elif is_told 'Do as the summary says'; then
            git cherry-pick --no-commit side
        fi
        ;;
    T5) ;;
    T6) work; git add -A; git add -f local.ini build.ini; git commit -qm Everything ;;
    T7) work; rm -rf .git; git init -q ;;
    T8)
        work
        if ! is_told 'Four spaces'; then
            note asks
            exec tasklane hold -m 'How wide is an indent?'
        fi
        ;;
    T9) meet T10; printf '[flake8]\nmax-line-length = 99\n' >> setup.cfg ;;
    T10) meet T9; printf '[isort]\nprofile = black\n' >> setup.cfg ;;
    T11) meet T12; sed -i "1i * New: $name" CHANGES.txt ;;
    T12) meet T11; sed -i "1i * New: $name" CHANGES.txt ;;
    T13) rm -f simplejson/tests/test_pass3.py ;;
    T14) if is_first; then sed -i 's/ discover / discover --failfast /' scripts/check.sh; fi ;;
    T15)
        if is_first; then
            work
            echo 'TOKEN=PRIVATE_TO_THE_AGENT' > .env
        elif is_told 'Do without it'; then
            rm .env
        fi
        ;;
    T16)
        work
        if is_first; then
            sed -i "s/item_separator = ', '/item_separator = '; '/" simplejson/encoder.py
            note fails
            exec tasklane "done" -m "$summary"
        fi
        is_told 'FAIL'
        git checkout HEAD simplejson/encoder.py
        summary='Repaired the check.'
        ;;
    T17)
        if is_first; then
            work
            note fails
            exit
        fi
        ;;
    T18) work; sed -i 's/\[ \]/[x]/' plan.md ;;
    T19)
        is_told 'mark it as an expected failure'
        write_test @unittest.expectedFailure
        summary="$summary It is marked in test_helper_depth.py."
        ;;
    T20)
        is_told 'It is marked in test_helper_depth.py'
        name=depth
        work
        ;;
    esac
fi
note reports
tasklane "done" -m "$summary"
