<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02">
  <BkToCstmrStmt>
    <GrpHdr><MsgId>M-1</MsgId><CreDtTm>2026-09-12T05:00:00+02:00</CreDtTm></GrpHdr>
    <Stmt>
      <Id>S-1</Id>
      <FrToDt><FrDtTm>2026-09-10T00:00:00+02:00</FrDtTm><ToDtTm>2026-09-12T00:00:00+02:00</ToDtTm></FrToDt>
      <Bal><Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">1000.00</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>
      <Bal><Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">955.56</Amt><CdtDbtInd>DBIT</CdtDbtInd></Bal>
      <Ntry>
        <Amt Ccy="EUR">429.56</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts>BOOK</Sts>
        <BookgDt><Dt>2026-09-11</Dt></BookgDt>
        <NtryDtls>
          <TxDtls>
            <Refs><EndToEndId>R&amp;D-1</EndToEndId></Refs>
            <AmtDtls><TxAmt><Amt Ccy="EUR">329.56</Amt></TxAmt></AmtDtls>
          </TxDtls>
          <TxDtls>
            <Refs><EndToEndId>NOTPROVIDED</EndToEndId></Refs>
            <AmtDtls><TxAmt><Amt Ccy="EUR">0100.000</Amt></TxAmt></AmtDtls>
          </TxDtls>
        </NtryDtls>
      </Ntry>
      <Ntry>
        <Amt Ccy="EUR">1526</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts>BOOK</Sts>
        <BookgDt><DtTm>2026-09-11T00:30:00+02:00</DtTm></BookgDt>
        <NtryDtls>
          <TxDtls>
            <Refs><EndToEndId>INV-3</EndToEndId></Refs>
            <AmtDtls><InstdAmt><Amt Ccy="EUR">1500</Amt></InstdAmt></AmtDtls>
            <Chrgs><Amt Ccy="EUR">26</Amt></Chrgs>
            <RmtInf><Ustrd>Invoice 3</Ustrd></RmtInf>
          </TxDtls>
        </NtryDtls>
      </Ntry>
    </Stmt>
  </BkToCstmrStmt>
</Document>
