<catalog>
  <item sku="t1"><name>Green tea</name><net>450</net></item>
  <item sku="c1"><name>Coffee</name><net>790</net></item>
</catalog>
