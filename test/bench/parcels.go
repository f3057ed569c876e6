package main

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// parcel is the template of a record: its key, value and headers. In them a percent sign and a letter
// stand for something that varies from record to record.
type parcel struct {
	key, value string
	headers    [][2]string
}

// sentParcel has about 330 B of nested JSON, with escapes and several scripts.
var sentParcel = parcel{
	key: `{"depot":"%c","id":%n}`,
	value: `{"id":%n,"sent":17000001%s000,"to":{"name":"%p","city":"%c"},"note":"%t: caf\u00e9 \"%p\"\n\tC:\\%n","kilos":%k.25,` +
		`"items":[{"sku":"A-%n","title":"%t","count":%k},{"sku":"B-%s","title":"%c","count":1}],"fragile":true}`,
	headers: [][2]string{{"trace", "t-%n"}},
}

var parcelWords = map[byte][]string{
	'p': {"Анна Ковальчук", "山田 太郎", "Zoë Müller", "محمد الأحمد", "Σοφία Παππά", "Nguyễn Thị Hà", "Sam Okafor"},
	'c': {"東京", "Київ", "São Paulo", "القاهرة", "서울"},
	't': {"हाथ से बुनी शॉल", "Stainless kettle, 1.7 l", "緑茶の詰め合わせ 🍵", "Набор отвёрток", "ספר בישול", "Crème brûlée torch", "ผ้าไหม", "Tent 🏕️ for two", "Kaffeemühle", "蓝牙耳机", "Plain socks"},
}

func appendParcelText(to []byte, template string, n int) []byte {
	for {
		before, after, found := strings.Cut(template, "%")
		if to = append(to, before...); !found {
			return to
		}
		switch letter := after[0]; letter {
		case 'n':
			to = strconv.AppendInt(to, int64(n), 10)
		case 'k':
			to = strconv.AppendInt(to, int64(1+n%97), 10)
		case 's':
			to = strconv.AppendInt(to, int64(10+n%29), 10)
		default:
			words := parcelWords[letter]
			to = append(to, words[n%len(words)]...)
		}
		template = after[1:]
	}
}

// fill is a script.
func (p parcel) fill(r *kgo.Record, n int) {
	r.Key, r.Value = appendParcelText(r.Key[:0], p.key, n), appendParcelText(r.Value[:0], p.value, n)
	if len(r.Headers) != len(p.headers) {
		r.Headers = make([]kgo.RecordHeader, len(p.headers))
	}
	for i, h := range p.headers {
		r.Headers[i] = kgo.RecordHeader{Key: h[0], Value: appendParcelText(r.Headers[i].Value[:0], h[1], n)}
	}
}

// rewritten gives the parcel with its value written anew, and with pairs of old and new text replaced there.
func (p parcel) rewritten(pairs ...string) parcel {
	p.value = strings.NewReplacer(append(pairs, `\u00e9`, "é")...).Replace(p.value)
	return p
}

func (p parcel) withKey(key string) parcel {
	p.key = key
	return p
}

func (p parcel) withValue(value string) parcel {
	p.value = value
	return p
}

func (p parcel) withHeaders(headers ...[2]string) parcel {
	p.headers = headers
	return p
}
