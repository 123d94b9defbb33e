<?xml version="1.0"?>
<!DOCTYPE lib [<!ATTLIST book id ID #IMPLIED><!ENTITY pub "Ace &amp; Co">]>
<?style sheet?><lib xmlns:m="urn:meta" xml:lang="en-GB"><!--first--><shelf n="1"><book id="b1" see="b3 b2" m:rank="2"><t>Dune</t><p>9.5</p></book><book id="b2"><t xml:lang="fr">Été</t><p>12</p><m:note>&pub;</m:note></book></shelf><shelf n="2"><?sort by-title?><book id="b3"><t> The  <i>Big</i> Sleep </t><p>007</p></book><div>4</div><mod><![CDATA[3]]></mod></shelf></lib>
