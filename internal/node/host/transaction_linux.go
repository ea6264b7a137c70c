package host

import (
	"encoding/binary"
	"errors"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// transaction changes one table, wholly or not at all. Package nftables cannot send it: it drops the flag that mends
// the checksum of TCP and UDP unless the header has a checksum too, and IPv6's has none.
type transaction struct {
	table *nftables.Table
	// ifGeneration, unless it is zero, makes it fail with ERESTART if there has been another transaction since.
	ifGeneration uint32
	messages     []netlink.Message
	err          error
}

type attributes = *netlink.AttributeEncoder

// add appends a message. Each kind has the table's name as its first attribute.
func (t *transaction) add(kind netlink.HeaderType, flags netlink.HeaderFlags, fill func(attributes)) {
	a := netlink.NewAttributeEncoder()
	a.ByteOrder = binary.BigEndian
	a.String(unix.NFTA_TABLE_NAME, t.table.Name)
	fill(a)
	data, err := a.Encode()
	t.err = errors.Join(t.err, err)
	t.messages = append(t.messages, netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_NFTABLES<<8 | kind, Flags: netlink.Request | flags},
		Data:   append([]byte{byte(t.table.Family), unix.NFNETLINK_V0, 0, 0}, data...),
	})
}

// addTable also wakes a table that has been made dormant.
func (t *transaction) addTable() {
	t.add(unix.NFT_MSG_NEWTABLE, netlink.Create, func(a attributes) { a.Uint32(unix.NFTA_TABLE_FLAGS, 0) })
}

func (t *transaction) deleteTable() { t.add(unix.NFT_MSG_DELTABLE, 0, func(attributes) {}) }

func (t *transaction) deleteRules() { t.add(unix.NFT_MSG_DELRULE, 0, func(attributes) {}) }

func (t *transaction) addSet(s set) {
	t.add(unix.NFT_MSG_NEWSET, netlink.Create, func(a attributes) {
		a.String(unix.NFTA_SET_NAME, s.name)
		a.Uint32(unix.NFTA_SET_ID, uint32(len(t.messages)))
		a.Uint32(unix.NFTA_SET_FLAGS, unix.NFT_SET_TIMEOUT|unix.NFT_SET_EVAL)
		a.Uint32(unix.NFTA_SET_KEY_TYPE, s.key.GetNFTMagic())
		a.Uint32(unix.NFTA_SET_KEY_LEN, s.key.Bytes)
		a.Uint64(unix.NFTA_SET_TIMEOUT, uint64(s.timeout.Milliseconds()))
	})
}

func (t *transaction) addChain(c chain) {
	t.add(unix.NFT_MSG_NEWCHAIN, netlink.Create, func(a attributes) {
		if a.String(unix.NFTA_CHAIN_NAME, c.name); c.kind == "" {
			return
		}
		a.String(unix.NFTA_CHAIN_TYPE, string(c.kind))
		a.Uint32(unix.NFTA_CHAIN_POLICY, uint32(nftables.ChainPolicyAccept))
		a.Nested(unix.NFTA_CHAIN_HOOK, func(a attributes) error {
			a.Uint32(unix.NFTA_HOOK_HOOKNUM, c.hook)
			a.Int32(unix.NFTA_HOOK_PRIORITY, c.priority)
			return nil
		})
	})
}

func (t *transaction) addRule(r rule, comment string) {
	t.add(unix.NFT_MSG_NEWRULE, netlink.Create|netlink.Append, func(a attributes) {
		a.String(unix.NFTA_RULE_CHAIN, r.chain)
		a.Bytes(unix.NFTA_RULE_USERDATA, withComment(comment))
		a.Nested(unix.NFTA_RULE_EXPRESSIONS, func(a attributes) error {
			for _, e := range r.expressions {
				if write, ok := e.(*expr.Payload); ok && write.OperationType == expr.PayloadWrite {
					a.Nested(unix.NFTA_LIST_ELEM, encodeWrite(write))
				} else {
					a.Do(netlink.Nested|unix.NFTA_LIST_ELEM, func() ([]byte, error) { return expr.Marshal(byte(t.table.Family), e) })
				}
			}
			return nil
		})
	})
}

func encodeWrite(write *expr.Payload) func(attributes) error {
	return func(a attributes) error {
		a.String(unix.NFTA_EXPR_NAME, "payload")
		a.Nested(unix.NFTA_EXPR_DATA, func(a attributes) error {
			a.Uint32(unix.NFTA_PAYLOAD_SREG, write.SourceRegister)
			a.Uint32(unix.NFTA_PAYLOAD_BASE, uint32(write.Base))
			a.Uint32(unix.NFTA_PAYLOAD_OFFSET, write.Offset)
			a.Uint32(unix.NFTA_PAYLOAD_LEN, write.Len)
			a.Uint32(unix.NFTA_PAYLOAD_CSUM_TYPE, uint32(write.CsumType))
			a.Uint32(unix.NFTA_PAYLOAD_CSUM_OFFSET, write.CsumOffset)
			a.Uint32(unix.NFTA_PAYLOAD_CSUM_FLAGS, write.CsumFlags)
			return nil
		})
		return nil
	}
}

func (t *transaction) commit() error {
	if t.err != nil {
		return t.err
	}
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	bracket := func(kind netlink.HeaderType) netlink.Message {
		return netlink.Message{Header: netlink.Header{Type: kind, Flags: netlink.Request}, Data: []byte{0, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}}
	}
	// Errors come unasked and in order, so the first reply is either one of them or the last message's acknowledgement.
	t.messages[len(t.messages)-1].Header.Flags |= netlink.Acknowledge
	begin := bracket(unix.NFNL_MSG_BATCH_BEGIN)
	condition, _ := netlink.MarshalAttributes([]netlink.Attribute{{Type: unix.NFNL_BATCH_GENID, Data: binary.BigEndian.AppendUint32(nil, t.ifGeneration)}})
	begin.Data = append(begin.Data, condition...)
	batch := append([]netlink.Message{begin}, t.messages...)
	if _, err = conn.SendMessages(append(batch, bracket(unix.NFNL_MSG_BATCH_END))); err == nil {
		_, err = conn.Receive()
	}
	return err
}
