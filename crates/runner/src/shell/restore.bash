# Restores a shell's state from the side file. All of it is data: none of it is ever evaluated.

__shellvet_resume=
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
