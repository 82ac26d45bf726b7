package gateway

import (
	"maps"
	"testing"
)

type env = map[string]string

var settings = TaskSettings{Address: "127.0.0.1:7", BotoFile: "/node/" + BotoSuffix, Key: KeyPrefix + "NEW", Project: "lab"}

func TestTaskSettingsLeaveAJobsOwnAlone(t *testing.T) {
	const endpoint, boto = "http://127.0.0.1:7/storage/v1/", "/etc/boto.cfg:~/.boto:/node/candor.boto"
	for name, c := range map[string]struct{ own, want env }{
		"nothing":     {env{}, env{endpointVariable: endpoint, botoVariable: boto, reasonVariable: settings.Key, metadataVariable: "127.0.0.1:7/candor-metadata/lab", "no_proxy": ""}},
		"a key file":  {env{"GOOGLE_APPLICATION_CREDENTIALS": "/k"}, env{"GOOGLE_APPLICATION_CREDENTIALS": "/k", endpointVariable: endpoint}},
		"boto files":  {env{botoVariable: "/a:/b"}, env{botoVariable: "/a:/b:/node/candor.boto"}},
		"a boto file": {env{"BOTO_CONFIG": "/a"}, env{"BOTO_CONFIG": "/a", botoVariable: "", endpointVariable: endpoint}},
		"an endpoint": {env{endpointVariable: "https://own/"}, env{endpointVariable: "https://own/", botoVariable: boto}},
		"authorities": {env{"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE": "/a"}, env{botoVariable: "", endpointVariable: endpoint}},
		"a reason":    {env{reasonVariable: "ticket 7"}, env{reasonVariable: "ticket 7 " + settings.Key}},
		"metadata":    {env{"GCE_METADATA_HOST": "own"}, env{metadataVariable: ""}},
		"a proxy":     {env{"https_proxy": "p", "NO_PROXY": "a"}, env{"no_proxy": "a,127.0.0.1", "NO_PROXY": "a,127.0.0.1"}},
		"no proxying": {env{"https_proxy": "p", "no_proxy": "*"}, env{"no_proxy": "*"}},
		"gcloud's proxy": {
			env{"CLOUDSDK_PROXY_ADDRESS": "p"},
			env{endpointVariable: "", botoVariable: "", reasonVariable: "", keyVariable: settings.Key},
		},
	} {
		got := maps.Clone(c.own)
		settings.Apply(got)
		for variable, want := range c.want {
			if got[variable] != want {
				t.Errorf("with %s, %s is %q, want %q", name, variable, got[variable], want)
			}
		}
	}
}

func TestAnotherTasksSettingsLeaveNoTrace(t *testing.T) {
	earlier := TaskSettings{Address: "172.17.0.1:9", BotoFile: "/gone/" + BotoSuffix, Key: KeyPrefix + "OLD", Project: "other"}
	earlier.AddAuthority = func(string) string { return "/gone/" + AuthoritiesSuffix }
	for _, own := range []env{
		{},
		{botoVariable: "/a", reasonVariable: "ticket 7", configVariable: "/c", caVariable: "/ca"},
		{endpointVariable: "https://own/", metadataVariable: "own"},
	} {
		own[updateVariable] = "false"
		captured := maps.Clone(own)
		earlier.Apply(captured)
		if err := MoveState(captured, "/gone", func(name, _ string) (string, error) { return "/gone/" + name, nil }); err != nil {
			t.Fatal(err)
		}
		dropped := maps.Clone(captured)
		DropTaskSettings(dropped)
		if !maps.Equal(dropped, own) {
			t.Errorf("got %v, want %v", dropped, own)
		}
		settings.Apply(captured)
		settings.Apply(own)
		if !maps.Equal(captured, own) {
			t.Errorf("got %v, want %v", captured, own)
		}
	}
}
