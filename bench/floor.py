"""What the disk allows, with no scheduler at all."""
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .measure import Row, Sizes


def commit(sizes: Sizes) -> Iterator[Row]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not programs:
        raise OSError("needs Debian's package postgresql")
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "postgres")

        def tool(name: str, *args: str, stdin: str = "") -> str:
            return subprocess.run([f"{programs}/{name}", *args], input=stdin, stdout=subprocess.PIPE, text=True,
                                  check=True, user="postgres", cwd=folder,
                                  env={"PGHOST": folder, "PGDATA": f"{folder}/db"}).stdout

        tool("initdb", "--no-sync", "-A", "peer")
        try:
            tool("pg_ctl", "start", "-l", "log", "-o", f"-h '' -k {folder}")
            tool("psql", "-c", "CREATE TABLE t (id bigserial PRIMARY KEY, v text)")
            out = tool("pgbench", "-n", "-f-", f"-T{sizes.commit_seconds}", stdin="INSERT INTO t (v) VALUES ('x');")
        finally:
            tool("pg_ctl", "stop", "-m", "immediate")
    yield Row("commit", float(out.split("tps = ")[1].split()[0]), "commits/s", "Postgres, 1 connection")
