# Picks sentences, tables and plots from a page that `vkarms report` made. For tools/findings, which sets $work.
# shellcheck shell=bash disable=SC2154

say() {
    printf '%s\n\n' "$*"
}

# Passes on its input, and fails if there is none.
needed() {
    grep '' || { echo "tools/findings: the report has no $1" >&2 && exit 2; }
}

answer_of() {
    sed -n "s/^- \[$1\](#$1): //p" "$work/all.md" | needed "answer for $1"
}

answer() {
    local text
    text=$(answer_of "$1")
    say "**$text**"
}

# A table of each run's answer.
answers() {
    local run text
    printf '| run | finding |\n| --- | --- |\n'
    for run in "$@"; do
        text=$(answer_of "$run")
        echo "| $run | $text |"
    done
    echo
}

# What stands under the first heading that this pattern matches from its start. A second argument names the run
# whose part of the page to look in.
section() {
    awk -v title="^### $1" -v anchor="${2:+<a id=\"$2\"}" '
        BEGIN { inside = anchor == "" }
        anchor != "" && index($0, anchor) { inside = 1 }
        found && /^(#|<a id)/ { exit }
        found && (started || NF) { started = 1; print }
        inside && $0 ~ title { found = 1 }' "$work/all.md" | needed "section $1"
}

# The section on CUB whose heading ends so, by the batch method alone.
against_cub() {
    section "fast against CUB [0-9.]*$1\$" | sed '/^| single/d; /^single:/,/^batch:/d; /as "single"/,/^$/d' | cat -s
}

plots() {
    local name
    for name in "$@"; do
        cp "$work/all-plots/$name.svg" "$work/README-plots"
        grep -F "(all-plots/$name.svg)" "$work/all.md" | sed 's/(all-plots/(README-plots/'
    done
    echo
}

commands() {
    echo '```sh'
    tools/reports show "$@"
    say '```'
}

# From the tables on its input: the header, and the rows that match a pattern.
rows() {
    awk -v wanted="$1" '/^\|/ && (++line <= 2 || $0 ~ wanted)' | needed "rows like $1"
    echo
}

# From a table on its input: one column of the rows that match a pattern. The first column is 1.
cells() {
    awk -F ' *[|] *' -v wanted="$1" -v column="$2" '/^\|/ && $0 ~ wanted { print $(column + 1) }' | needed "row like $1"
}
