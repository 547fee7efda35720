# shellcheck shell=bash
# Goes before each shell example. Commands reach the real programs and the real API server, but
# every write is a server-side dry run. What cannot be tried so is only noted in $NOTED, for
# parsers.py. $PATH holds nothing but text filters, so any other program is noted too.
set -euo pipefail

note() { printf '%s\0' "$@" $'\n' >>"$NOTED"; }
command_not_found_handle() { note "$@"; }

kubectl() {
    local words=("$@")
    [[ $1 != -n && $1 != --namespace ]] || words=("${@:3}")
    case ${words[0]} in
    get | describe | rollout | wait | auth) "$TOOLS/kubectl" "$@" ;;
    corral) corral "${words[@]:1}" ;;
    port-forward | logs) note kubectl "$@" ;;
    *)
        [[ $* == *--dry-run=[cs]* ]] || set -- "$@" --dry-run=server
        "$TOOLS/kubectl" "$@"
        ;;
    esac
}

# The sandbox has Corral from install.yaml, so there is no release to upgrade or remove.
helm() {
    case $1 in
    install) "$TOOLS/helm" "$@" --dry-run=server --take-ownership ;;
    upgrade) "$TOOLS/helm" "$@" --dry-run=server --take-ownership --install ;;
    uninstall) "$TOOLS/helm" "$@" --dry-run --ignore-not-found ;;
    *) note helm "$@" ;;
    esac
}

corral() {
    case $1 in
    scheduler | sandbox | -*) note corral "$@" ;;
    # It finds fault with the sandbox, whose Deployments have no replicas.
    doctor) "$SCRIPTS/corral" "$@" | grep permissions || [[ ${PIPESTATUS[*]} == "1 0" ]] ;;
    *) "$SCRIPTS/corral" "$@" ;;
    esac
}

corral-webhook() {
    case $* in
    "certs status"*) "$SCRIPTS/corral-webhook" "$@" ;;
    *) note corral-webhook "$@" ;;
    esac
}
