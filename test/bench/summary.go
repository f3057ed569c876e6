package main

import (
	"fmt"
	"math"
	"strings"
)

const (
	// Sizing leaves each core this busy, so that a backlog can be caught up.
	sizingLoad      = 0.5
	coresPerReplica = 2
)

// sizing calculates from the headline's CPU times.
func sizing(headline map[string][]throughput) string {
	var (
		sidecar  = median(headline[sidecarName], throughput.ownMicros)
		embedded = median(headline[embeddedName], throughput.ownMicros)
		kafka    = median(headline[embeddedName], func(t throughput) float64 { return t.micros(t.cpu.kafka) })
		rabbitMQ = median(headline[embeddedName], func(t throughput) float64 { return t.micros(t.cpu.rabbitMQ) })
		text     strings.Builder
	)
	text.WriteString("| Records/s | Cores, embedded | Replicas | Cores, sidecar | Replicas | Kafka's cores | RabbitMQ's cores |\n|---|---|---|---|---|---|---|\n")
	for i, label := range []string{"10k", "100k", "1M", "10M"} {
		rate := math.Pow10(4 + i)
		cores := func(micros float64) float64 { return math.Ceil(rate*micros/1e6/sizingLoad*10) / 10 }
		fmt.Fprintf(&text, "| %s | %g | %g | %g | %g | %g | %g |\n", label,
			cores(embedded), math.Ceil(cores(embedded)/coresPerReplica), cores(sidecar), math.Ceil(cores(sidecar)/coresPerReplica), cores(kafka), cores(rabbitMQ))
	}
	return text.String()
}

const chartStart = `<svg xmlns="http://www.w3.org/2000/svg" width="860" height="170" viewBox="0 0 860 170" font-family="system-ui, sans-serif" font-size="14" role="img">
<title>Throughput and memory of sluice and Kafka Connect</title>
<style>text { fill: #1f2328 } .back { fill: #fff } @media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .back { fill: #0d1117 } }</style>
<rect class="back" width="860" height="170" rx="8"/>
<text x="210" y="28" font-weight="600">Records a second, exactly once</text>
<text x="590" y="28" font-weight="600">Peak memory</text>
`

// chart draws the headline as SVG.
func chart(headline map[string][]throughput) string {
	contenders := []struct{ name, label, colour string }{
		{embeddedName, "sluice, embedded", "#0b7fab"}, {sidecarName, "sluice with a sidecar", "#4fb3d9"}, {connectName, "Kafka Connect, hand-tuned", "#8c959f"},
	}
	var fastest, largest float64
	for _, c := range contenders {
		fastest, largest = max(fastest, median(headline[c.name], throughput.rate)), max(largest, float64(peakMegabytes(headline[c.name])))
	}
	var svg strings.Builder
	svg.WriteString(chartStart)
	for i, c := range contenders {
		y, rate, megabytes := 44+40*i, median(headline[c.name], throughput.rate), peakMegabytes(headline[c.name])
		bar := func(x, width float64, label string) {
			fmt.Fprintf(&svg, `<rect x="%g" y="%d" width="%.0f" height="28" rx="3" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n", x, y, width, c.colour, x+width+8, y+19, label)
		}
		fmt.Fprintf(&svg, `<text x="198" y="%d" text-anchor="end">%s</text>`+"\n", y+19, c.label)
		bar(210, 260*rate/fastest, fmt.Sprintf("%.0fk (%.1fx)", rate/1000, rate/median(headline[connectName], throughput.rate)))
		bar(590, 190*float64(megabytes)/largest, fmt.Sprint(megabytes, " MB"))
	}
	return svg.String() + "</svg>\n"
}
