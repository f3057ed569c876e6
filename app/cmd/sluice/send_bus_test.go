package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSendMakesOneRequestOrNone(t *testing.T) {
	requests := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.URL.RequestURI() + " " + strings.TrimSpace(string(body))
		fmt.Fprint(w, `{"pipeline": "client", "messages": 1}`)
	}))
	defer server.Close()
	t.Setenv("SLUICE_SERVER", server.URL)

	for _, c := range []struct{ input, args, want string }{
		{"{}\n{", "--pipeline client --type A", "line 2 is not JSON"},
		{" \n", "--pipeline client --type A", "is empty"},
		{`{"OrderId": 1}`, "--pipeline client", "add --type"},
		{strings.Repeat("1\n", maxBusInput), "--pipeline client --type A", "send it in parts"},
		{"{}", "--pipeline client --after 1s", "need --type"},
		{"{}", "--pipeline client --create", "--create is for a RabbitMQ stream"},
		{"{}", "--pipeline client orders", "not both"},
		{"{}", "--type A", "--type needs --pipeline"},
	} {
		_, err := runSend(t, c.input, strings.Fields(c.args)...)
		require.ErrorContains(t, err, c.want)
	}
	require.Empty(t, requests)

	output, err := runSend(t, "\ufeff{\"send\": [{\"type\": \"A\"}]}\r\n", "--pipeline", "client")
	require.NoError(t, err)
	require.Equal(t, "sent 1 message through client\n", output)
	require.Equal(t, `/api/v1/send?pipeline=client {"send":[{"type":"A"}]}`, <-requests)

	_, err = runSend(t, "9007199254740993", "--pipeline", "client", "--type", "A", "--publish", "--key", "k", "--at", "2030-01-01T00:00:00Z")
	require.NoError(t, err)
	require.Equal(t, `/api/v1/send?pipeline=client {"publish":[{"type":"A","data":9007199254740993,"key":"k","at":"2030-01-01T00:00:00Z"}]}`, <-requests)
}
