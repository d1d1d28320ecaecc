# shellcheck shell=bash
# Completion for idmint and idmintd. Commands and options come from --help, and names from the daemon.

# _idmint_names PROGRAM METRIC: the first label of each of its samples.
_idmint_names() {
  local socket=() i
  for ((i = 2; i < COMP_CWORD - 1; i++)); do
    [[ ${COMP_WORDS[i]} == --socket ]] && socket=(--socket "${COMP_WORDS[i + 1]}")
  done
  "$1" status --prometheus --timeout 1s "${socket[@]}" 2>/dev/null |
    sed -n "s/^$2"'{[a-z]*="\([^"\]*\)".*/\1/p'
}

_idmint_candidates() {
  local program=$1 word=$2 previous=$3 command=()
  if [[ $program != *idmintd ]]; then
    local depth=1
    if ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} == store ]]; then depth=2; fi
    command=("${COMP_WORDS[@]:1:COMP_CWORD>depth?depth:depth-1}")
    if ((COMP_CWORD == depth)) && [[ $word != -* ]]; then
      "$program" "${command[@]}" --help | sed -n '/^Subcommands:/I,/^Example/s/^  \([a-z][a-z-]*\) .*/\1/p'
      return
    fi
  fi
  case $previous in
    --layout)
      printf '%s\n' twitter discord instagram sonyflake js53 daily mybatis-plus shardingsphere baidu yitter cosid seata \
        tsid mastodon sonyflake2 uuid7 ulid
      ;;
    --zone) awk '$1 == "Z" { print $2 } END { print "UTC" }' /usr/share/zoneinfo/tzdata.zi 2>/dev/null ;;
    --date-order) printf '%s\n' dmy mdy ;;
    --day) printf '%s\n' today yesterday ;;
    --generator) _idmint_names "$program" idmint_generator_info ;;
    -n | --count | --timeout | --above | --from | --to | --epoch | --tick | --utc-offset | --node | --not-before | --for) ;;
    --drop-floor | --tcp | --http | --column | --key-column | --sql | --table | --incident | --skip) ;;
    *)
      if [[ $word != -* && ${command[0]-} =~ ^(next|raise|ready|pause|resume)$ ]]; then
        _idmint_names "$program" idmint_generator_info
      elif [[ $word != -* && ${command[0]-} == sql ]]; then
        printf '%s\n' postgres mysql
      elif [[ $word != -* && ${command[0]-} == store ]]; then
        _idmint_names "$program" idmint_store_up
      else
        "$program" "${command[@]}" --help 2>/dev/null | sed -En 's/^ +(-., *)?(--[a-z-]+).*/\2/p'
      fi
      ;;
  esac
}

_idmint() {
  COMPREPLY=()
  case $3 in
    --socket | --config | --state-dir | --daemon | --highest) compopt -o default ;;
    *)
      # Not `compgen -W`, which would expand the names as shell words.
      local candidate
      while IFS= read -r candidate; do
        if [[ $candidate == "$2"* ]]; then COMPREPLY+=("$(printf %q "$candidate")"); fi
      done < <(_idmint_candidates "$@")
      ;;
  esac
}

complete -F _idmint idmint idmintd
