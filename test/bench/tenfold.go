package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strconv"
	"time"

	"sluice/test/replica"
)

func init() { addJob("tenfold", onSite(compareTenfold)) }

const (
	ordersOfPipeline  = 2000
	manyPartitions    = 1000
	ordersOfPartition = 500
	manySagas         = 100_000
)

func compareTenfold(ctx context.Context, s *site, o options) (rows []row, _ error) {
	for _, compare := range []func(context.Context, *site, options) (row, error){tenfoldPipelines, tenfoldPartitions, tenfoldSagas} {
		r, err := compare(ctx, s, o)
		if err != nil {
			return rows, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// tenfold times a job of some things, each with some records, beside a tenth of it. prepare makes the input of one size.
func tenfold(o options, things string, count, each int, prepare func(count int) (run func() (timing, error), err error)) (_ row, err error) {
	few := o.scaled(count / 10)
	small, large := strconv.Itoa(few), strconv.Itoa(10*few)
	jobs := map[string]func() (timing, error){}
	if jobs[small], err = prepare(few); err != nil {
		return row{}, err
	}
	if jobs[large], err = prepare(10 * few); err != nil {
		return row{}, err
	}
	if _, err := jobs[small](); err != nil {
		return row{}, fmt.Errorf("warming up: %w", err)
	}
	o.contenders = []string{small, large}
	runs, err := alternate(o, func(name string) (timing, error) { return jobs[name]() })
	if err != nil {
		return row{}, err
	}
	r := timeRow(large+" "+things, runs[large]).against(runs[large], small+" of them", runs[small], growthGoal)
	r.micros = microsEach(runs[large], 10*few*each)
	return r, nil
}

func tenfoldPipelines(ctx context.Context, s *site, o options) (row, error) {
	streams, err := s.newStreams(ctx, 10*o.scaled(fewPipelines), ordersOfPipeline)
	if err != nil {
		return row{}, err
	}
	stateTopic := s.newStateTopic()
	return tenfold(o, "pipelines of 2,000 records", manyPipelines, ordersOfPipeline, func(count int) (func() (timing, error), error) {
		out, err := s.newTopic(ctx, partitions)
		return func() (timing, error) {
			return s.timeOrders(ctx, replica.Embedded, stateTopic, s.bridges(s.newName()+"-", streams[:count], out.name, ""), out, 0, count*ordersOfPipeline)
		}, err
	})
}

func tenfoldPartitions(ctx context.Context, s *site, o options) (row, error) {
	stateTopic := s.newStateTopic()
	out, err := s.newTopic(ctx, partitions)
	if err != nil {
		return row{}, err
	}
	return tenfold(o, "source partitions of 500 records", manyPartitions, ordersOfPartition, func(count int) (func() (timing, error), error) {
		source, err := s.newFilledTopic(ctx, count, count*ordersOfPartition)
		return func() (timing, error) {
			return s.timeOrders(ctx, replica.Embedded, stateTopic, fmt.Sprintf(anyPipeline, s.newName(), topicSource(source.name), out.name), out, 0, count*ordersOfPartition)
		}, err
	})
}

func tenfoldSagas(ctx context.Context, s *site, o options) (row, error) {
	return tenfold(o, "sagas opened", manySagas, 1, func(count int) (func() (timing, error), error) {
		source, err := s.newSagaSource(ctx, count, count)
		return func() (timing, error) {
			keeper := newSagaKeeper()
			function := httptest.NewServer(keeper)
			defer function.Close()
			began := time.Now()
			j, err := s.startSagas(ctx, source, s.newTopicName(".saga"), function.URL, sagaBatch)
			if err != nil {
				return timing{}, err
			}
			defer j.replica.Stop()
			if err := keeper.await(ctx, func() bool { return len(keeper.opened) == count }); err != nil {
				return timing{}, j.explain(err)
			}
			return j.timingSince(began)
		}, err
	})
}
