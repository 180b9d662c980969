/* The stack is the lowest writable memory, so that an overflow runs into a gap and faults. */
ENTRY(_start)

PHDRS {
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    stack PT_LOAD FLAGS(6);
    data PT_LOAD FLAGS(6);
}

SECTIONS {
    . = 0x10000;
    /* The support code comes last, within a short jump of the first contracts. */
    .text : {
        *(EXCLUDE_FILE(*.contract.o *.support.o) .text EXCLUDE_FILE(*.contract.o *.support.o) .text.*)
        *.support.o(.text .text.*)
    } :text
    .contracts.text : { *.contract.o(.text .text.*) } :text

    . = ALIGN(0x1000);
    .contracts.rodata : { *.contract.o(.rodata .rodata.* .srodata .srodata.*) } :rodata
    .rodata : { *(.rodata .rodata.* .srodata .srodata.* .data.rel.ro .data.rel.ro.*) } :rodata

    . = ALIGN(0x100000) + 0x100000;
    .stack (NOLOAD) : {
        __stack_bottom = .;
        . += 2M;
        __stack_top = .;
    } :stack

    .data : { *(.data .data.* .sdata .sdata.*) } :data
    .bss : { *(.sbss .sbss.* .bss .bss.*) } :data
    __heap_start = ALIGN(0x1000);

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
