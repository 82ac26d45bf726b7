//go:build real

package console

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/test/rig"
)

func TestTheUsagePageSumsUpARangeOfDays(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	conn := rig.Must(pgx.Connect(t.Context(), s.Database()))
	defer conn.Close(t.Context())
	// On each of ten days, user N holds N CPUs for an hour. The first holds two GPUs as well, and only the last is not in the lab.
	rig.Must(conn.Exec(t.Context(), `INSERT INTO usage_attempts
SELECT noon, noon + '1h', 3600, n, 0, 900 * n, n, 0, day, 0, CASE n WHEN 1 THEN '{"nvidia-l4": 2}' ELSE '' END,
	name, CASE n WHEN 7 THEN 'rival' ELSE 'lab' END, 'default', '', jsonb_build_object('account', 'grant-' || n % 2), 'n1', 'SUCCEEDED', NULL
FROM unnest('{ada,bob,cy,di,eve,=1+<i>1</i>,gus}'::text[]) WITH ORDINALITY users (name, n), generate_series(10, 19) day, make_timestamptz(2026, 3, day, 12, 0, 0) noon`))
	const names, total = ".usage td:first-child", ".usage tr:last-child td"

	b := signedIn(s, s.Token)
	b.press("Usage")
	b.see("h1", "Usage")
	b.visit("usage?from=2026-03-01&to=2026-03-31")
	b.seeOnly(names, "gus", "=1+<i>1</i>", "eve", "di", "cy", "bob", "ada", "Total")
	b.seeOnly(total, "Total", "70", "280.00", "70.00", "20.00")
	b.seeOnly(".key", "gus", "=1+<i>1</i>", "eve", "di", "cy", "Others")
	bars := evaluate[[]int](b, `() => [".stacks div", ".stacks div:has(i)"].map((selector) => document.querySelectorAll(selector).length)`)
	equal(t, "the days, and those with use", bars, []int{31, 10})
	b.auditLooks("usage")
	csv := evaluate[string](b, `async () => (await fetch(document.querySelector("a[download]").href)).text()`)
	contains(t, csv, "user,attempts,cpuSeconds,", "\n'=1+<i>1</i>,10,216000,54000,0,0\n")

	const choose = `(name, value) => { const e = document.querySelector("[name=" + name + "]"); e.value = value; return e.dispatchEvent(new Event("change")); }`
	evaluate[bool](b, choose, "measure", "nvidia-l4 hours")
	b.seeOnly(".key", "ada")
	evaluate[bool](b, choose, "by", "label")
	evaluate[bool](b, choose, "to", "2026-03-14")
	b.press("Show usage")
	b.seeOnly(names, "grant-1", "grant-0", "Total")
	b.see(total, "140.00")
	b.visit("usage?from=2026-04-01&to=2026-04-01")
	b.see(".empty", "Nothing ran")
	b.visit("usage?from=2026-04-01&to=soon")
	b.see(".empty", "Choose a first day")

	member := signedIn(s, s.NewToken("gus", "viewer", "rival"))
	member.visit("usage?from=2026-03-01&to=2026-03-31&by=project")
	member.seeOnly(names, "rival")
}
