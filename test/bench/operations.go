package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"sluice/test/replica"
)

func init() { addJob("operations", onSite(compareOperations)) }

// A fleet is a sluice with many pipelines of one origin.
type fleet struct {
	installation
	// last is the name of the newest pipeline, and words fills in the variables of a call.
	last  string
	words *strings.Replacer
	// reusedUntil is when sluice no longer reuses the brokers' answers to the last survey.
	reusedUntil time.Time
}

// A callGroup is one row. Each call is a command or an HTTP request with its body, in which a
// leading * marks one that surveys the brokers, and a trailing + one whose answer must name the newest pipeline.
type callGroup struct {
	name  string
	calls []string
}

var callsByOrigin = []struct {
	origin string
	start  func(ctx context.Context, s *site, streams []string, out string) (fleet, error)
	groups []callGroup
}{
	{"pipelines", startPipelines, []callGroup{
		{"commands on all", []string{"sluice check $FOLDER+", "*sluice status $SERVER+", "sluice topics list $FOLDER", "sluice version"}},
		{"a check of every connection", []string{"sluice check --connect $FOLDER+"}},
		{"commands on one", []string{
			"sluice status $NAME $SERVER+", "sluice pause $NAME $SERVER", "sluice resume $NAME $SERVER", "sluice offsets get $NAME $SERVER+",
			"sluice peek $NAME --from first $SERVER+", "sluice preview $NAME --value {} $SERVER", "sluice errors list $NAME $SERVER",
			"sluice replay $NAME --from first --topic $OUT $SERVER", "sluice offsets set $NAME --to first $SERVER",
		}},
		{"status and metrics", []string{"*GET /api/v1/status+", "*GET /metrics+"}},
		{"probes and the dashboard", []string{"GET /readyz+", "GET /healthz", "GET /ui/"}},
	}},
	{"connectors", startConnectors, []callGroup{
		{"Connect's lists", []string{"GET /connectors+", "*GET /connectors?expand=status&expand=info+", "sluice import connect $SERVER+"}},
		{"Connect's reads of one", []string{
			"GET /connectors/$NAME+", "GET /connectors/$NAME/config+", "GET /connectors/$NAME/status+", "GET /connectors/$NAME/tasks+",
			"GET /connectors/$NAME/offsets", "GET /connectors/$NAME/topics+",
		}},
		{"Connect's changes of one", []string{
			"PUT /connectors/$NAME/pause", "PUT /connectors/$NAME/resume", "POST /connectors/$NAME/restart", "PUT /connectors/$NAME/stop",
			"DELETE /connectors/$NAME", "PUT /connectors/$NAME/config $BODY+",
		}},
	}},
	{"datastreams", startDatastreams, []callGroup{
		{"Brooklin's lists", []string{"GET /datastream+", "*GET /health+", "*GET /diag?q=allStatus&type=connector&scope=kafka&content=consumer_offsets+"}},
		{"Brooklin's calls on one", []string{
			"GET /datastream/$NAME+", "POST /datastream/$NAME?action=pause {}", "POST /datastream/$NAME?action=resume {}",
			"DELETE /datastream/$NAME", "POST /datastream $BODY",
		}},
	}},
}

func compareOperations(ctx context.Context, s *site, o options) (rows []row, _ error) {
	few := o.scaled(fewPipelines)
	streams, streamErr := s.newStreams(ctx, 11*few, 10)
	out, topicErr := s.newTopic(ctx, partitions)
	if err := errors.Join(streamErr, topicErr); err != nil {
		return nil, err
	}
	for _, of := range callsByOrigin {
		var fleets [2]fleet
		for i, count := range []int{few, 10 * few} {
			var err error
			// With the same names, the two would be replicas.
			if fleets[i], err = of.start(ctx, s, streams[i*few:][:count], out.name); err == nil {
				err = fleets[i].awaitRunning(ctx, count)
			}
			if err != nil {
				return rows, fmt.Errorf("%d %s: %w", count, of.origin, err)
			}
		}
		for _, group := range of.groups {
			r, err := group.measure(ctx, &fleets, o.rounds)
			if err != nil {
				return rows, err
			}
			r.job, r.beside = fmt.Sprintf("%d %s: %s", 10*few, of.origin, group.name), fmt.Sprint(few, " ", of.origin)
			rows = append(rows, r)
		}
		fleets[0].replica.Stop()
		fleets[1].replica.Stop()
	}
	return rows, nil
}

// measure reports the slowest call or, before that, the slowest that misses the goal.
func (g callGroup) measure(ctx context.Context, fleets *[2]fleet, rounds int) (worst row, _ error) {
	times := make([][2][]time.Duration, len(g.calls))
	for range rounds {
		for c, call := range g.calls {
			for f := range fleets {
				took, err := fleets[f].time(ctx, call)
				if err != nil {
					return row{}, fleets[f].explain(fmt.Errorf("%s: %w", call, err))
				}
				times[c][f] = append(times[c][f], took)
			}
		}
	}
	peak, err := fleets[1].peakMemory()
	worst.met = true
	var longest float64
	for c, call := range g.calls {
		few, many := median(times[c][0], millis), median(times[c][1], millis)
		log.Printf("%s: %.1f ms with few, %.1f ms with many", call, few, many)
		if met := many <= growthGoal*few; worst.met && !met || worst.met == met && many > longest {
			longest, worst = many, row{
				ours: fmt.Sprintf("%.1f ms", many), theirs: fmt.Sprintf("%.1f ms", few), megabytes: peak / 1e6,
				result: fmt.Sprintf("%.1fx the time (`%s`)", many/few, shortCall.Replace(call)), goal: fmt.Sprintf("%dx or less", growthGoal), met: met,
			}
		}
	}
	return worst, err
}

var shortCall = strings.NewReplacer("*", "", "+", "", " $SERVER", "", " $FOLDER", "", " $BODY", "", " {}", "", "$", "")

func (f *fleet) time(ctx context.Context, call string) (took time.Duration, err error) {
	call, surveys := strings.CutPrefix(call, "*")
	call, namesLast := strings.CutSuffix(call, "+")
	if surveys {
		err = pause(ctx, time.Until(f.reusedUntil))
		defer func() { f.reusedUntil = time.Now().Add(max(time.Second, 3*took)) }()
	}
	binary, buildErr := replica.Build(ctx)
	if err = cmp.Or(err, buildErr); err != nil {
		return 0, err
	}
	words, began := append(strings.Fields(f.words.Replace(call)), ""), time.Now()
	var answer []byte
	if words[0] == "sluice" {
		answer, err = exec.CommandContext(ctx, binary, words[1:len(words)-1]...).CombinedOutput()
	} else {
		answer, err = f.request(ctx, words[0], words[1], words[2])
	}
	took = time.Since(began)
	if err == nil && namesLast && !bytes.Contains(answer, []byte(f.last)) {
		err = errors.New("the answer leaves out " + f.last)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %.2000s", err, answer)
	}
	return took, nil
}

// request sends JSON, with more headers as names and values in turn.
func (j job) request(ctx context.Context, method, path, body string, headers ...string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, j.replica.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %.2000s", method, path, resp.Status, answer)
	}
	return answer, err
}
