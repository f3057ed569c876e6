// Command order is the function of an order saga. It keeps nothing: sluice brings the state with each event.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
)

type order struct {
	Order     string `json:"order"`
	Cents     int    `json:"cents"`
	PayWithin string `json:"payWithin"`
}

type object = map[string]any

func step(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Event struct {
			Type string
			Data order
		}
		State *order
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	end := func(outcome string) object {
		return object{"publish": []object{{"type": outcome, "data": call.State}}, "complete": true}
	}
	var effects object
	switch placed := call.Event.Data; call.Event.Type {
	case "order.placed":
		// An order that is placed twice is charged once.
		if call.State == nil {
			effects = object{
				"state":  placed,
				"send":   []object{{"type": "payment.charge", "data": placed}},
				"timers": []object{{"type": "payment.overdue", "after": placed.PayWithin}},
			}
		}
	case "payment.received":
		effects = end("order.confirmed")
	case "payment.declined":
		effects = end("order.rejected")
	case "payment.overdue":
		effects = end("order.expired")
	}
	if err := json.NewEncoder(w).Encode(effects); err != nil {
		log.Print(err)
	}
}

func main() {
	address := flag.String("listen", "127.0.0.1:8091", "where to serve")
	flag.Parse()
	http.HandleFunc("POST /step", step)
	log.Fatal(http.ListenAndServe(*address, nil))
}
