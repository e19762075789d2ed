<system version="1">
  <cpu numaid="0">
    <pci busid="0000:10:00.0" class="0x060400">
      <pci busid="0000:11:00.0" class="0x030200"><gpu><nvlink target="0000:12:00.0" count="4" tclass="0x030200"/></gpu></pci>
      <pci busid="0000:12:00.0" class="0x030200"/>
      <pci busid="0000:13:00.0" class="0x020700"><nic><net name="mlx5_0"/></nic></pci>
    </pci>
  </cpu>
</system>
