package rest

import (
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

func TestALargeAnswerArrivesWhole(t *testing.T) {
	var answer LargeJSON
	var want strings.Builder
	for i, size := range []int{1, pieceBytes - 1, 1, 3 * pieceBytes, 0, 7} {
		text := strings.Repeat(strconv.Itoa(i), size)
		answer.Append([]byte(text))
		want.WriteString(text)
	}
	want.WriteString("\n")
	got := httptest.NewRecorder()
	if err := write(got, &answer); err != nil {
		t.Fatal(err)
	}
	if length := got.Header().Get("Content-Length"); got.Body.String() != want.String() || length != strconv.Itoa(want.Len()) {
		t.Errorf("got %d bytes with a Content-Length of %s, want the %d that were added", got.Body.Len(), length, want.Len())
	}
}
