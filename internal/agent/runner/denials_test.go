package runner

import "testing"

func TestARefusalIsAboutADeviceOnlyIfItNamesIt(t *testing.T) {
	for output, want := range map[string]string{
		"PermissionError: [Errno 1] Operation not permitted: '/dev/nvidia1'": "/dev/nvidia1",
		"open /dev/nvidia1: operation not permitted":                         "/dev/nvidia1",
		"open /dev/nvidia10: operation not permitted":                        "",
		"found /dev/nvidia1\nmkdir /opt/x: Permission denied":                "",
	} {
		if got := refusedPath(output, []string{"/dev/nvidia1"}); got != want {
			t.Errorf("%s: got %q, want %q", output, got, want)
		}
	}
}
