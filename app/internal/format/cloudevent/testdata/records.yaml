# Each record's output in each mode is in records.golden. After a change: go test -update.
- {name: JSON keeps its digits, key: A-1, contentType: application/json, body: '{"n":9007199254740993,"price":12.50}'}
- {name: unlabelled JSON, body: '[1, 2]'}
- {name: JSON null is data, body: 'null'}
- {name: broken JSON, contentType: application/json, body: '{oops'}
- {name: JSON that is not UTF-8, contentType: application/json, hex: 22ff22}
- {name: JSON with a suffix type, contentType: application/ld+json, body: '{"a":1}'}
- {name: content type in capitals, contentType: 'Application/JSON; charset=UTF-8', body: '{"a":1}'}
- {name: unlabelled text, body: "héllo \"x\"\n"}
- {name: text that looks like JSON, contentType: text/plain, body: '12'}
- {name: text in another charset, contentType: 'text/plain; charset=utf-16le', hex: '6100'}
- {name: bytes, hex: fffe00}
- {name: empty body, body: ''}
- {name: no body, key: A-1}
- {name: content type that is no media type, contentType: json, body: '{}'}
- {name: key that is no string, key: "a\tb", body: '1'}
- name: headers of the binding
  body: '1'
  headers: [[Content-Type, a/b], [ce_id, mine], [original_ce_id, also mine], [CE_Type, x], [cell, '3'], [none]]
- name: trace context
  body: '1'
  extensions: true
  headers: [[Traceparent, 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01], [tracestate, a=b]]
- name: invalid trace context
  body: '1'
  headers: [[traceparent, 00-00000000000000000000000000000000-b7ad6b7169203331-01], [tracestate, a=b]]
- name: headers as extensions
  body: '1'
  extensions: true
  headers: [[X-Trace_Id, '1'], [id, '2'], [data, '3'], [a-b, '4'], [a_b, '5'], [ab, '6'], [a-very-long-name-for-a-header, '7'], [é, "\n"], [none]]
- name: structured event
  key: A-1
  contentType: application/cloudevents+json; charset=utf-8
  body: '{"data":{"n":9007199254740993},"id":"7","source":"/shop","type":"order","subject":null,"specversion":"1.0","time":"2020-01-02T03:04:05+01:00","count":-3,"paid":true}'
- name: unlabelled structured event with text
  body: '{"specversion":"1.0","id":"7","source":"\/shop","type":"order","datacontenttype":"text/plain","data":"a\u00e9"}'
- name: structured event with bytes
  contentType: application/json
  body: '{"specversion":"1.0","id":"7","source":"/shop","type":"order","data_base64":"//4A"}'
- name: structured event without data
  body: '{"specversion":"1.0","id":"7","source":"/shop","type":"order"}'
- name: structured event that holds an event
  body: '{"specversion":"1.0","id":"7","source":"/shop","type":"order","datacontenttype":"application/cloudevents+json","data":{"id":"8"}}'
- name: invalid structured event
  contentType: application/cloudevents+json
  body: '{"specversion":"1.0","id":"","source":"/shop","type":"order"}'
- name: binary event
  contentType: application/json
  body: '{"a":1}'
  attributes: [[specversion, '1.0'], [id, '7'], [source, /shop], [type, order], [time, '2020-01-02T03:04:05Z'], [tenant, acme]]
  headers: [[region, eu]]
- name: invalid binary event
  body: '{"a":1}'
  attributes: [[specversion, '1.0'], [id, '7'], [source, /shop], [type, order], [time, yesterday]]
