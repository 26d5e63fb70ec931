# Runs before each command of a named shell. It restores the state from the side file, and
# defines what saves it there again. All of the state is data: none of it is ever evaluated.

__shellvet_usual=$SHELLOPTS:$BASHOPTS
__shellvet_resume=
__shellvet_save='{
  __shellvet_status=${__shellvet_status-$?} __shellvet_out=("$__shellvet_usual" "$SHELLOPTS:$BASHOPTS")
  builtin set +aeuxv
  if [[ ! ${__shellvet_saved-} ]]; then
    __shellvet_saved=1 __shellvet_out+=(@ a "$#" "$@")
    builtin declare -n __shellvet_it
    for __shellvet_it in NAMES; do
      case ${__shellvet_it@a} in
        *[aA]*) __shellvet_out+=("${!__shellvet_it}" "${__shellvet_it@a}" "${#__shellvet_it[@]}" "${__shellvet_it[@]}" "${!__shellvet_it[@]}") ;;
        *) __shellvet_out+=("${!__shellvet_it}" "${__shellvet_it@a}" 1 "$__shellvet_it") ;;
      esac
    done
    builtin printf "%s\0" "${__shellvet_out[@]}" ""
    builtin pwd -P || builtin printf "%s\n" "$PWD"; builtin printf "\0"
    builtin umask; builtin declare -p; builtin printf "\0"
    builtin declare -F; builtin printf "\0"
    builtin declare -f; builtin printf "\0"
  fi
} >&250 2>&-'
builtin trap "$__shellvet_save" EXIT

while IFS= builtin read -rd '' -u 250 __shellvet_step &&
  IFS= builtin read -rd '' -u 250 __shellvet_name &&
  IFS= builtin read -rd '' -u 250 __shellvet_value; do
  case $__shellvet_step in
    command) __shellvet_command=$__shellvet_value ;;
    unset) builtin unset -v "$__shellvet_name" ;;
    value) builtin printf -v "$__shellvet_name" %s "$__shellvet_value" ;;
    attributes) builtin declare "-$__shellvet_value" "$__shellvet_name" ;;
    array) builtin declare "-$__shellvet_value" "$__shellvet_name=()" ;;
    key) __shellvet_key=$__shellvet_value ;;
    element) builtin printf -v "${__shellvet_name}[\$__shellvet_key]" %s "$__shellvet_value" ;;
    argument) builtin set -- "$@" "$__shellvet_value" ;;
    folder) builtin pushd -n -- "$__shellvet_value" >/dev/null ;;
    local-function) builtin export -nf "$__shellvet_name" ;;
    umask) builtin umask "$__shellvet_value" ;;
    option) builtin shopt "$__shellvet_value" "$__shellvet_name" 2>&- || builtin shopt "$__shellvet_value" -o "$__shellvet_name" ;;
    trace) __shellvet_resume='builtin set -x;' ;;
    status) __shellvet_resume+='(builtin exit "$__shellvet_last") && builtin :;' __shellvet_last=$__shellvet_value ;;
  esac
done
__shellvet_resume=${__shellvet_resume:+"{ $__shellvet_resume } 2>&-; "}
builtin export -n __shellvet_resume __shellvet_step __shellvet_name __shellvet_value __shellvet_last
