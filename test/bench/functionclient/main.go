// Command functionclient is the baseline of the benchmark's function: net/http, posting events from memory.
//
//	functionclient URL PARALLELISM EVENT
//
// In EVENT, each # stands for the event's number. It posts until it is killed.
package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
)

func main() {
	url, event := os.Args[1], []byte(os.Args[3])
	parallelism, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: parallelism}}
	var next atomic.Int64
	for range parallelism {
		go func() {
			for {
				body := bytes.ReplaceAll(event, []byte("#"), strconv.AppendInt(nil, next.Add(1)-1, 10))
				answer, err := client.Post(url, "application/cloudevents+json", bytes.NewReader(body))
				if err != nil {
					log.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, answer.Body) // It is empty.
				answer.Body.Close()
			}
		}()
	}
	select {}
}
