# Runs before a command that may change its shell. It defines what saves the state in the side file.

__shellvet_usual=$SHELLOPTS:$BASHOPTS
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
