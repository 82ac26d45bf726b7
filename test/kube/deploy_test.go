//go:build real

package kube

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
	"github.com/candor-batch/candor/test/rig"
)

// databaseForPods relays the socket of the tests' Postgres, and returns a URL for it.
func databaseForPods(t *testing.T) string {
	config := rig.Must(pgx.ParseConfig(pgtest.URL(t)))
	listener := rig.Must(net.Listen("tcp", hostIP+":0"))
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("unix", fmt.Sprintf("%s/.s.PGSQL.%d", config.Host, config.Port)); err == nil {
				go pass(client, server)
				go pass(server, client)
			}
		}
	}()
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable"}).String()
}

func TestTheManifestsRunTwoServersWithLeastRights(t *testing.T) {
	t.Parallel()
	makeImage(t, "candor:latest", "cp "+rig.Program+"* bin/")
	kubectl := func(args ...string) string {
		t.Helper()
		return run(t, "", "kubectl", append([]string{"-n", "candor"}, args...)...)
	}
	database := databaseForPods(t)
	run(t, "", "kubectl", "apply", "--validate=strict", "--warnings-as-errors", "-k", "../../deploy/kubernetes")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(kubectl("describe", "pods"), kubectl("logs", "-l", "app.kubernetes.io/name=candor", "--prefix", "--ignore-errors"))
		}
		kubectl("delete", "deployment", "candor", "--wait=false")
	})
	kubectl("create", "secret", "generic", "candor", "--from-literal", "database-url="+database,
		"--from-literal", "admin-token=the-admins-own-token", "--from-literal", "secret-key=the-key-of-all-secrets")

	awaitRight(t, "batch", "yes")
	for _, question := range []string{
		"create pods -n candor", "list pods -A", "list nodes",
		"get secrets -n batch", "get secrets -n candor", "create pods --subresource exec -n batch",
	} {
		equal(t, "may the servers "+question, mayServers(t, question), "no")
	}

	kubectl("rollout", "status", "deployment/candor", "--timeout", "3m")
	service := "http://" + kubectl("get", "service", "candor", "-o", "jsonpath={.spec.clusterIP}") + ":8080" // the rig has no DNS
	rig.Eventually(t, "the Service answers", func() bool {
		response, err := http.Get(service + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	c := rig.Client{T: t, URL: service, Token: "the-admins-own-token", Project: "default", Location: "k8s"}
	status, answer := c.Call(http.MethodPost, "/upload/storage/v1/b/candor-default/o?uploadType=media&name=a", "text")
	equal(t, "the status of an upload that would be lost with its pod", status, http.StatusForbidden)
	contains(t, answer, "--storage-dir")
	c.Apply(fmt.Sprintf("pools: [{name: k8s, locations: [k8s], kubernetes: {inCluster: true, namespace: batch, image: %q, serverUrl: %q}}]", busybox, service))
	c.Submit("hello", rig.Job("echo hello from $(hostname); until [ -e /tmp/go ]; do sleep 0.1; done", small))
	c.Await("hello", model.JobRunning)
	pod := c.Attempts("hello")[0].Node

	kubectl("rollout", "restart", "deployment/candor")
	kubectl("rollout", "status", "deployment/candor", "--timeout", "3m")
	rig.Eventually(t, "the old servers are gone", func() bool { return len(strings.Fields(kubectl("get", "pods", "-o", "name"))) == 2 })
	kubectl("exec", "-n", "batch", pod, "-c", "agent", "--", "sh", "-c", "(sleep 0.5; touch /tmp/go) >/dev/null 2>&1 &")
	contains(t, c.Do("wait", "hello")+c.Do("logs", "hello"), "hello from "+pod)
	equal(t, "attempts of the task that ran through the restart", len(c.Attempts("hello")), 1)
}
