package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/candor-batch/candor/test/rig"
)

// crowd begins requests whose bodies never come, until the server has no room for a read of the probed path.
func crowd(t *testing.T, s *rig.Server, path, token, probed string) (disperse func()) {
	var slow []net.Conn
	disperse = func() {
		for _, conn := range slow {
			_ = conn.Close()
		}
	}
	t.Cleanup(disperse)
	rig.Eventually(t, "a further request is turned away", func() bool {
		for i := 0; i < 100 && len(slow) < 2000; i++ {
			conn := rig.Must(net.Dial("tcp", strings.TrimPrefix(s.Direct, "http://")))
			fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\n\r\n", path, token)
			slow = append(slow, conn)
		}
		code, body := s.Call(http.MethodGet, probed, "")
		return code == http.StatusServiceUnavailable && strings.Contains(body, "overloaded")
	})
	return disperse
}

func TestOverloadIsTurnedAway(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	jobs := s.Parent() + "/jobs"
	conn := dial(t, s, insecure.NewCredentials())
	overGRPC := func() codes.Code {
		_, err := batchpb.NewBatchServiceClient(conn).ListJobs(withToken(t, s.Token), &batchpb.ListJobsRequest{Parent: strings.TrimPrefix(s.Parent(), "/v1/")})
		return status.Code(err)
	}
	disperse := crowd(t, s, jobs, s.Token, jobs)
	equal(t, "a call over gRPC", overGRPC(), codes.Unavailable)
	equal(t, "it is ready all the same", answers(s.Client, "/readyz", http.StatusOK)(), true)
	health := rig.Must(grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
	equal(t, "over gRPC too", health.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)
	disperse()
	rig.Eventually(t, "it answers again", func() bool { return answers(s.Client, jobs, http.StatusOK)() && overGRPC() == codes.OK })
}

func TestRequestsThatWaitForTheLeaderCountAsLoad(t *testing.T) {
	t.Parallel()
	leader, other, _ := pair(t)
	// Without a token they take no slot at the leader, so only the other server can turn them away.
	crowd(t, other, "/candor/v1/cluster:apply", "", "/candor/v1/nodes")
	equal(t, "the leader has room", answers(leader.Client, "/candor/v1/nodes", http.StatusOK)(), true)
	other.Submit("all-the-same", held)
}

func TestCallersWithoutATokenCannotCrowdOutTheOthers(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	crowd(t, s, "/candor/v1/session", "", "/openapi.json")
	s.Submit("all-the-same", held)
}
