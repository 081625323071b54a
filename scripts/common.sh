# shellcheck shell=bash
# What scripts/demo, scripts/test and .ci/run share. Source it from the top of the checkout.

jobs=$(nproc)
passed=0 failed=0 skipped=0

# Debian's pytest, flake8 and mypy belong to Debian's Python, which need not be the first on PATH.
python=$(PATH=/usr/bin:$PATH command -v python3 || true)

heading() {
	printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
}

# build_in FOLDER [CMAKE_OPTION...]
build_in() {
	local folder=$1
	shift
	cmake -S . -B "$folder" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF "$@" >/dev/null &&
		cmake --build "$folder" -j "$jobs" | { grep -vE '^(\[[0-9]+/[0-9]+\]|ninja: no work)' || true; }
}

# check NAME COMMAND...: counts the command as one test.
check() {
	local name=$1
	shift
	heading "$name"
	if "$@"; then
		passed=$((passed + 1))
	else
		echo "FAILED: $name"
		failed=$((failed + 1))
	fi
}

# counted COMMAND...: adds up the tests of a command whose last two lines are those of `finish`.
counted() {
	local log status=0 own_passed own_failed own_skipped
	log=$(mktemp)
	"$@" | tee "$log" || status=$?
	read -r own_skipped own_passed own_failed < <(
		tail -n 2 "$log" | paste -s | sed -nE 's/^([0-9]+) skipped\t([0-9]+) passed, ([0-9]+) failed$/\1 \2 \3/p'
	) || own_passed=0 own_failed=1 own_skipped=0
	rm "$log"
	[[ $status -eq 0 || $own_failed -gt 0 ]] || own_failed=1
	passed=$((passed + own_passed)) failed=$((failed + own_failed)) skipped=$((skipped + own_skipped))
}

# run_tests FOLDER [OPTION...]: see scripts/run_tests.py.
run_tests() {
	counted "$python" scripts/run_tests.py --jobs "$jobs" "$@"
}

finish() {
	printf '\n%d skipped\n%d passed, %d failed\n' "$skipped" "$passed" "$failed"
	[[ $failed -eq 0 ]]
}
