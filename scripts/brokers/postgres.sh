# shellcheck shell=bash disable=SC2154
# PostgreSQL from Debian, for the outbox and the inbox. Its backends are sessions of their own, so
# `freeze` stops only new connections.

broker_install() { apt_install postgresql; }

# exec_tool NAME ARGUMENT...: the server refuses to run as root.
exec_tool() {
  local tools=(/usr/lib/postgresql/*/bin) user=()
  if ((EUID == 0)); then user=(setpriv --reuid=postgres --regid=postgres --init-groups); fi
  cd -P "$dir/home" || exit
  exec "${user[@]}" "${tools[-1]}/$1" "${@:2}"
}

broker_configure() {
  # The user postgres may have no way into the checkout.
  ln -s "$(mktemp -d /tmp/ferry-postgres.XXXXXX)" "$dir/home"
  echo ferry >"$dir/home/password"
  if ((EUID == 0)); then chown -R postgres: "$dir/home/"; fi
  (exec_tool initdb -D data --username=ferry --pwfile=password --auth=scram-sha-256 \
    --encoding=UTF8 --no-locale --no-sync >/dev/null)
}

broker_run() {
  rm -f "$dir/home/data/postmaster.pid" # A killed server may linger as a zombie.
  (exec_tool postgres -D data -h 127.0.0.1 -p "$(port 0)" -k '' \
    -c dynamic_shared_memory_type=mmap) &
  # After SIGTERM it would wait for its clients to leave.
  trap 'kill -s INT $!; wait' TERM
  wait
}

broker_ready() { logged 'ready to accept connections'; }

broker_remove() {
  end_with TERM
  if [[ -L $dir/home ]]; then rm -rf "$(readlink "$dir/home")"; fi
}

url() { echo "postgresql://ferry:ferry@127.0.0.1:$(port 0)/postgres"; }

broker_env() { print_export FERRY_TEST_POSTGRES_URL "$(url)"; }

broker_ctl() { exec psql --no-psqlrc "$(url)" "$@"; }
