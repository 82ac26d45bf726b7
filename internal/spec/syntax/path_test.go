package syntax

import "testing"

func TestLineOfFollowsAPathAsFarAsTheFileGoes(t *testing.T) {
	root, err := Parse([]byte(`task_groups:
  taskSpec:
    runnables:
      - script: {text: x}
      - script:
          text: y
labels:
  a_b: 1
  a-b: 2
  a.b: 3
`), "")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{
		"taskGroups[0].taskSpec.runnables[1].script.text": 6,
		"taskGroups[0].taskSpec.runnables[0].script.path": 4,
		"taskGroups[0].taskSpec.runnables[2]":             3,
		"taskGroups[1].taskSpec":                          1,
		"labels.a-b":                                      9,
		`labels["a.b"]`:                                   10,
		"priority":                                        0,
	} {
		if got := root.LineOf(path); got != want {
			t.Errorf("%s is on line %d, want %d", path, got, want)
		}
	}
}
